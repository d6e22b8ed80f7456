-- slot (null for the whole game), label, what it is out of, whether it glides, and lists of its ticks and values
SELECT NULL, concat('tiles of ', slot, ' ', policy), NULL, false, list(ts ORDER BY ts), list(tiles ORDER BY ts)
FROM moves WHERE episode_id = $id GROUP BY slot, policy ORDER BY slot
