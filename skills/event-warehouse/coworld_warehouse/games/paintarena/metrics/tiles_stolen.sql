-- meaning: Tiles painted over that were a rival's.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, count(previous_slot) AS numerator, 1 AS denominator
FROM (SELECT DISTINCT episode_id, slot FROM moves)
LEFT JOIN paints USING (episode_id, slot)
GROUP BY ALL
