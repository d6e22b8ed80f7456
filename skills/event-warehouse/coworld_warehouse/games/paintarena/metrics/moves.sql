-- meaning: Ticks on which the seat changed tile.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, count(*) FILTER (moved) AS numerator, 1 AS denominator
FROM moves
GROUP BY ALL
