SELECT episode_id, ts, slot, 'position', json_object('x', x, 'y', y, 'moved', moved, 'tiles', tiles) FROM stored.moves
UNION ALL
SELECT episode_id, ts, slot, 'paint', json_object('x', x, 'y', y, 'previous_slot', previous_slot) FROM stored.paints
