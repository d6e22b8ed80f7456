-- x, y, width, height, whether to draw it strongly
SELECT x, y, 1, 1, type != 'wall' FROM stored.map_objects WHERE episode_id = $id
