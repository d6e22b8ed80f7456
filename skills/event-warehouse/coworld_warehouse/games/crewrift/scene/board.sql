-- width, height, ticks a second, a player's radius, the most that one walks in a tick (0: it steps), a legend
SELECT (value->>'width')::INTEGER, (value->>'height')::INTEGER, 24, 11, 4,
    'A ring marks an imposter, a faint dot a ghost, and a cross a body. Light squares are tasks; dark ones are vents.'
FROM stored.events WHERE episode_id = $id AND key = 'map_geometry'
