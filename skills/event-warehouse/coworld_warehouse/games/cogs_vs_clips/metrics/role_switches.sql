-- meaning: Changes of gear in a game that a death did not force.
-- kind: bounded
-- better: neither
SELECT episode_id, slot, role_switches AS numerator, 1 AS denominator
FROM agents
