-- meaning: Meetings called in a game, by body or by button.
-- kind: bounded
-- better: neither
SELECT episode_id, slot, count(meeting) AS numerator, 1 AS denominator
FROM seats
LEFT JOIN meetings USING (episode_id, slot)
WHERE alive_ticks IS NOT NULL -- it has events
GROUP BY ALL
