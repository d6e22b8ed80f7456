-- tick, slot, whether it is a major one, text, and the x and y of its place; in tick order
SELECT ts, slot, previous_slot IS NOT NULL, concat(policy, if(previous_slot IS NULL, ' paints ', ' takes '), x, ',', y), x + 0.5, y + 0.5
FROM paints WHERE episode_id = $id ORDER BY 1, 2
