-- x, y, width, height, shape, tone
SELECT x, y, 1, 1, 'square', if(type = 'wall', 'wall', 'station') FROM stored.map_objects WHERE episode_id = $id
