-- width, height, ticks a second, a player's radius, the most that one walks in a tick (0: it steps)
SELECT (value->>'width')::INTEGER, (value->>'height')::INTEGER, 24, 11, 4
FROM stored.events WHERE episode_id = $id AND key = 'map_geometry'
