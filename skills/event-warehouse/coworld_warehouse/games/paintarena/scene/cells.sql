-- tick, x, y, tone, or else the seat whose colour it takes; in tick order
SELECT ts, x, y, NULL, slot FROM stored.paints WHERE episode_id = $id ORDER BY 1
