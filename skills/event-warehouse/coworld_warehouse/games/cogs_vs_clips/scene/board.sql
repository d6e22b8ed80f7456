-- width, height, ticks a second, a player's radius, the most that one walks in a tick (0: it steps), a legend
SELECT max(x) + 1, max(y) + 1, 10, 1.1, 0,
    'Large squares are junctions: blue for the cogs, orange for the clips, purple for both. A cross is a death.'
FROM (SELECT x, y FROM stored.map_objects WHERE episode_id = $id UNION ALL SELECT x, y FROM stored.positions WHERE episode_id = $id)
