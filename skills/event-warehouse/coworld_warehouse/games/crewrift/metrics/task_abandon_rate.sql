-- meaning: Share of task attempts that were left unfinished, not counting those that a meeting or a murder cut short.
-- kind: rate
-- better: lower
-- roles: crew
SELECT episode_id, slot, count(*) FILTER (outcome = 'abandoned') AS numerator, count(*) AS denominator
FROM task_attempts
WHERE outcome != 'interrupted'
GROUP BY ALL
