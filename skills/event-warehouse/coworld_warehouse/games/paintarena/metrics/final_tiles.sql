-- meaning: Tiles owned at the end.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, arg_max(tiles, ts) AS numerator, 1 AS denominator
FROM moves
GROUP BY ALL
