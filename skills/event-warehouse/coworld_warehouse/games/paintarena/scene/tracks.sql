-- slot, and lists of its ticks, x and y
SELECT slot, list(ts ORDER BY ts), list(x + 0.5 ORDER BY ts), list(y + 0.5 ORDER BY ts)
FROM stored.moves WHERE episode_id = $id GROUP BY slot
