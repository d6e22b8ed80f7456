INSERT INTO task_attempts BY NAME
WITH started AS (
    SELECT *, lead({'ts': ts, 'key': key, 'task': task}) OVER (PARTITION BY episode_id, slot ORDER BY ts, key) AS next
    FROM e WHERE key IN ('started_task', 'completed_task')
    QUALIFY key = 'started_task'
), bounded AS (
    SELECT
        t.*, coalesce(s.died_at <= t.ts, false) AS dead,
        least(p.tick_end, if(s.died_at > t.ts, s.died_at, NULL)) AS stopped,
        least(t.next.ts, t.ts + r.task_ticks) AS gone
    FROM started AS t
    JOIN seats AS s USING (episode_id, slot)
    JOIN rules AS r USING (episode_id)
    JOIN play AS p ON p.episode_id = t.episode_id AND t.ts BETWEEN p.tick_start AND p.tick_end
)
SELECT
    episode_id, slot, task, ts AS tick_start, dead AS while_dead,
    CASE
        WHEN next.key = 'completed_task' AND next.task = task THEN 'completed'
        WHEN stopped < gone THEN 'interrupted'
        ELSE 'abandoned'
    END AS outcome,
    if(outcome = 'completed', next.ts, least(stopped, gone)) AS tick_end
FROM bounded;

-- On one tick, leaving comes before entering.
CREATE TABLE doors AS
SELECT
    episode_id, slot, key, ts, room, died_at,
    lead({'ts': ts, 'room': room}) OVER (PARTITION BY episode_id, slot ORDER BY ts, key DESC) AS next
FROM e JOIN seats USING (episode_id, slot)
WHERE key IN ('entered_room', 'left_room');

INSERT INTO room_visits BY NAME
SELECT
    d.episode_id, d.slot, d.room, greatest(d.ts, p.tick_start) AS tick_start, least(d.next.ts, p.tick_end) AS tick_end,
    coalesce(d.died_at > greatest(d.ts, p.tick_start), true) AS alive
FROM doors AS d
JOIN play AS p ON p.episode_id = d.episode_id AND greatest(d.ts, p.tick_start) < least(d.next.ts, p.tick_end)
WHERE d.key = 'entered_room';

INSERT INTO routes BY NAME
SELECT
    d.episode_id, d.slot, d.room AS from_room, d.next.room AS to_room, d.ts AS tick_start, d.next.ts AS tick_end,
    coalesce(d.died_at > d.ts, true) AS alive
FROM doors AS d
JOIN play AS p ON p.episode_id = d.episode_id AND d.ts > p.tick_start AND d.next.ts < p.tick_end
WHERE d.key = 'left_room';
