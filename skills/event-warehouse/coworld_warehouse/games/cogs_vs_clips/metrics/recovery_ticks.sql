-- meaning: Ticks from losing gear to a death until gearing up again, where the agent did.
-- kind: bounded
-- better: lower
SELECT episode_id, slot, sum(recovery_ticks) AS numerator, count(recovery_ticks) AS denominator
FROM agent_deaths
GROUP BY ALL
