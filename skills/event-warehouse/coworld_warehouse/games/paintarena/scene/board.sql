-- width, height, ticks a second, a player's radius, the most that one walks in a tick (0: it steps)
SELECT width, height, 4, 0.32, 0 FROM stored.boards WHERE episode_id = $id
