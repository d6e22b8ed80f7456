-- meaning: Ticks held by the junctions that the agent aligned: its alignments times their mean hold.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, junction_ticks AS numerator, 1 AS denominator
FROM agents
