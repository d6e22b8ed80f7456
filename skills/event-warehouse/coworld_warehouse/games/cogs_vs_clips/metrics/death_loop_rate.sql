-- meaning: Share of games in which the agent was in a death loop.
-- kind: rate
-- better: lower
SELECT episode_id, slot, death_loop::INTEGER AS numerator, 1 AS denominator
FROM agents
