SELECT episode_id, ts, slot, 'position', json_object('x', x, 'y', y, 'ticks', ticks) FROM stored.positions
UNION ALL
SELECT episode_id, ts, slot, 'inventory', json_object('item', item, 'amount', amount, 'change', change)
FROM stored.inventory
UNION ALL
SELECT episode_id, ts, slot, 'death', json_object(
    'x', x, 'y', y, 'gear_lost', gear_lost, 'cargo_lost', cargo_lost, 'recovery_ticks', recovery_ticks
) FROM stored.agent_deaths
UNION ALL
SELECT episode_id, ts, coalesce(slot, -1), 'alignment', json_object(
    'junction', junction, 'held_ticks', held_ticks, 'method', method, 'candidates', candidates
) FROM stored.alignments
UNION ALL
SELECT episode_id, tick_start, -1, 'junction_state', json_object(
    'junction', junction, 'x', x, 'y', y, 'state', state, 'tick_end', tick_end
) FROM stored.junctions WHERE team IS NULL
UNION ALL
SELECT episode_id, tick_start, -1, 'junction_state', json_object(
    'junction', junction, 'x', x, 'y', y, 'state', state, 'tick_end', tick_end, 'team', team
) FROM stored.junctions WHERE team IS NOT NULL
