-- first tick, last tick, x, y, slot
SELECT ts, tick_end, x, y, victim_slot FROM stored.bodies WHERE episode_id = $id
