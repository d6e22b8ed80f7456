-- tick, slot, whether it is a major one, text; in tick order
SELECT ts, slot, previous_slot IS NOT NULL, concat(policy, if(previous_slot IS NULL, ' paints ', ' takes '), x, ',', y)
FROM paints WHERE episode_id = $id ORDER BY 1, 2
