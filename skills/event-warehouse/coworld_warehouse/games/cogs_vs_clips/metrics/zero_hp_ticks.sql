-- meaning: Ticks in a game spent at 0 hp.
-- kind: bounded
-- better: lower
SELECT episode_id, slot, zero_hp_ticks AS numerator, 1 AS denominator
FROM agents
