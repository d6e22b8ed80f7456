-- x, y, width, height, whether to draw it strongly
SELECT unnest(from_json(value->kind, '[{"x": "INTEGER", "y": "INTEGER", "w": "INTEGER", "h": "INTEGER"}]'), recursive := true), kind = 'vents'
FROM (SELECT value FROM stored.events WHERE episode_id = $id AND key = 'map_geometry'), (VALUES ('tasks'), ('vents')) AS kinds (kind)
