-- x, y, width, height, shape, tone
SELECT unnest(from_json(value->kind, '[{"x": "INTEGER", "y": "INTEGER", "w": "INTEGER", "h": "INTEGER"}]'), recursive := true), shape, tone
FROM (SELECT value FROM stored.events WHERE episode_id = $id AND key = 'map_geometry'),
    (VALUES ('tasks', 'square', 'task'), ('vents', 'grate', 'none')) AS kinds (kind, shape, tone)
