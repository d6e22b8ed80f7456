-- tick, slot, whether it is a major one, text; in tick order
SELECT ts, slot, true, concat(coalesce('agent ' || slot, 'someone'), ' aligns junction ', junction, ', held for ', held_ticks, ' ticks')
FROM stored.alignments WHERE episode_id = $id
UNION ALL
SELECT ts, slot, true, concat('agent ', slot, ' dies', ', losing its ' || gear_lost || ' gear') FROM stored.agent_deaths WHERE episode_id = $id
UNION ALL
SELECT tick_start, NULL, false, concat('junction ', junction, ' is now ', if(state = 'neither', 'neutral', 'held by the clips'))
FROM stored.junctions WHERE episode_id = $id
QUALIFY state IN ('neither', 'clips_only') AND lag(state) OVER (PARTITION BY junction ORDER BY tick_start) IN ('cogs_only', 'both')
ORDER BY 1, 2, 4
