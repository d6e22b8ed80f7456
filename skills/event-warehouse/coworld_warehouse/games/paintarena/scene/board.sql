-- width, height, ticks a second, a player's radius, the most that one walks in a tick (0: it steps), a legend
SELECT width, height, 4, 0.32, 0, 'Each tile has the colour of its owner.' FROM stored.boards WHERE episode_id = $id
