-- The trace's rows, parsed once, and each seat's role and colour. Dropped with the connection.
CREATE TABLE e AS
SELECT episode_id, ts::INTEGER AS ts, slot, key, unnest(from_json(value, '{
    "room": "VARCHAR", "task": "INTEGER", "while_dead": "BOOLEAN", "victim_slot": "INTEGER", "target_slot": "INTEGER",
    "body_owner_slot": "INTEGER", "tick_end": "INTEGER", "color": "VARCHAR"
}'))
FROM events
WHERE key NOT IN ('body_state', 'score', 'phase') AND episode_id IN (SELECT episode_id FROM phases);

CREATE TABLE play AS FROM phases WHERE phase = 'Playing';

INSERT INTO visibility BY NAME
SELECT episode_id, slot, target_slot, split_part(key, '_', 1) AS target_kind, ts AS tick_start, tick_end, room
FROM e WHERE key IN ('player_visible_interval', 'body_visible_interval');
