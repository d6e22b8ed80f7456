-- x, y, width, height, name
SELECT unnest(from_json(value->'rooms', '[{"x": "INTEGER", "y": "INTEGER", "w": "INTEGER", "h": "INTEGER", "name": "VARCHAR"}]'), recursive := true)
FROM stored.events WHERE episode_id = $id AND key = 'map_geometry'
