-- meaning: Share of games in which the seat was murdered.
-- kind: rate
-- better: lower
-- roles: crew
SELECT episode_id, slot, if(died_by = 'murder', 1, 0) AS numerator, 1 AS denominator
FROM seats
WHERE alive_ticks IS NOT NULL -- it has events
