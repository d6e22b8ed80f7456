-- meaning: Ore picked up in a game.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, cargo_gained AS numerator, 1 AS denominator
FROM agents
