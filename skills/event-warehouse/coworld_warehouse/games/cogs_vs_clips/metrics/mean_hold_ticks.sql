-- meaning: Ticks that a junction stayed held, for each alignment.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, junction_ticks AS numerator, junctions_aligned AS denominator
FROM agents
