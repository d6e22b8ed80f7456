-- meaning: Share of ticks on which the seat changed tile.
-- kind: rate
-- better: higher
SELECT episode_id, slot, count(*) FILTER (moved) AS numerator, count(moved) AS denominator
FROM moves
GROUP BY ALL
