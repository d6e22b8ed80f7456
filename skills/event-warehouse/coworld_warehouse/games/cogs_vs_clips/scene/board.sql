-- width, height, ticks a second, a player's radius, the most that one walks in a tick (0: it steps)
SELECT max(x) + 1, max(y) + 1, 10, 0.8, 0
FROM (
    SELECT x, y FROM stored.map_objects WHERE episode_id = $id
    UNION ALL SELECT x, y FROM stored.positions WHERE episode_id = $id
    UNION ALL SELECT x, y FROM stored.junctions WHERE episode_id = $id
)
