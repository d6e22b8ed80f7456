-- tick, slot, whether it is a major one, text, and the x and y of its place; in tick order
WITH places AS (SELECT DISTINCT junction, x + 0.5 AS x, y + 0.5 AS y FROM stored.junctions WHERE episode_id = $id)
SELECT ts, slot, true, concat(coalesce('agent ' || slot, 'someone'), ' aligns junction ', junction, ', held for ', held_ticks, ' ticks'), x, y
FROM stored.alignments LEFT JOIN places USING (junction) WHERE episode_id = $id
UNION ALL
SELECT ts, slot, true, concat('agent ', slot, ' dies', ', losing its ' || gear_lost || ' gear'), x + 0.5, y + 0.5
FROM stored.agent_deaths WHERE episode_id = $id
UNION ALL
SELECT tick_start, NULL, false, concat('junction ', junction, ' is now ', if(state = 'neither', 'neutral', 'held by the clips')), x + 0.5, y + 0.5
FROM stored.junctions WHERE episode_id = $id
QUALIFY state IN ('neither', 'clips_only') AND lag(state) OVER (PARTITION BY junction ORDER BY tick_start) IN ('cogs_only', 'both')
ORDER BY 1, 2, 4
