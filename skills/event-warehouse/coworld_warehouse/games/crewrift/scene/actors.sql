-- slot, colour, the tick at which it is out
SELECT slot, color, died_at FROM stored.seats WHERE episode_id = $id
