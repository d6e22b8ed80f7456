-- width, height, ticks a second, a player's radius, the most that one walks in a tick (0: it steps), a legend
SELECT max(x) + 1, max(y) + 1, 10, 1.1, 0,
    if(
        EXISTS (FROM stored.agents WHERE episode_id = $id AND team IS NOT NULL),
        'Large squares are junctions, in the colour of the team that holds them. A cross is a death.',
        'Large squares are junctions: blue for the cogs, orange for the clips, purple for both. A cross is a death.'
    )
FROM (
    SELECT x, y FROM stored.map_objects WHERE episode_id = $id
    UNION ALL SELECT x, y FROM stored.positions WHERE episode_id = $id
    UNION ALL SELECT x, y FROM stored.junctions WHERE episode_id = $id
)
