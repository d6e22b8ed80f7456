-- first tick, last tick, name
SELECT tick_start, tick_end, if(meeting > 0, 'meeting ' || meeting, 'before play')
FROM stored.phases WHERE episode_id = $id AND phase NOT IN ('Playing', 'GameOver')
