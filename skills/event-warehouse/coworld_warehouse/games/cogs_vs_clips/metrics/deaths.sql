-- meaning: Times in a game that the agent's hp reached 0.
-- kind: bounded
-- better: lower
SELECT episode_id, slot, deaths AS numerator, 1 AS denominator
FROM agents
