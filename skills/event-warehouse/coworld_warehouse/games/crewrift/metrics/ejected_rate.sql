-- meaning: Share of games in which the seat was voted out.
-- kind: rate
-- better: lower
SELECT episode_id, slot, if(died_by = 'ejection', 1, 0) AS numerator, 1 AS denominator
FROM seats
WHERE alive_ticks IS NOT NULL -- it has events
