-- meaning: Junctions that the agent aligned in a game.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, junctions_aligned AS numerator, 1 AS denominator
FROM agents
