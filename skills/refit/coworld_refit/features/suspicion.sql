-- One row for each living, connected (crew observer, suspect) pair at each meeting. $unit is the sampling grid.
-- Each cue is a row with the tick that it happened on, and the last join keeps those before the decision.
WITH map AS (
    SELECT episode_id, from_json(any_value(value), '{
        "tasks": [{"x": "INTEGER", "y": "INTEGER", "w": "INTEGER", "h": "INTEGER"}],
        "vents": [{"x": "INTEGER", "y": "INTEGER", "w": "INTEGER", "h": "INTEGER"}]
    }') AS places
    FROM stored.events WHERE key = 'map_geometry' GROUP BY episode_id
), rules AS (
    SELECT episode_id, any_value(value->'config'->>'kill_range')::DOUBLE AS kill_range
    FROM stored.events WHERE key = 'episode_metadata' GROUP BY episode_id
), present AS (
    SELECT m.episode_id, m.meeting, m.ts, s.slot, s.role, s.policy
    FROM meetings AS m
    JOIN states AS s USING (episode_id, ts)
    JOIN episodes USING (episode_id)
    SEMI JOIN map USING (episode_id)
    WHERE s.alive AND s.connected AND cadence > 0 AND $unit % cadence = 0
), pairs AS (
    SELECT
        o.episode_id, o.meeting, o.ts, o.slot AS observer, o.policy AS observer_name,
        s.slot AS suspect, s.policy AS suspect_name, s.role = 'imposter' AS label
    FROM present AS o JOIN present AS s USING (episode_id, meeting)
    WHERE o.role = 'crew' AND s.slot != o.slot
),

-- A trace also has a snapshot on every tick with an event. Counting those would triple what the player counts.
grid AS MATERIALIZED (
    SELECT
        episode_id, slot, ts, x, y,
        len([1 FOR r IN places.tasks IF x >= r.x AND x < r.x + r.w AND y >= r.y AND y < r.y + r.h]) > 0 AS at_task,
        len([1 FOR r IN places.vents IF x >= r.x - 4 AND x < r.x + r.w + 4 AND y >= r.y - 4 AND y < r.y + r.h + 4]) > 0 AS at_vent
    FROM stored.states JOIN map USING (episode_id)
    WHERE ts % $unit = 0 AND phase = 'Playing' AND alive
), sight AS MATERIALIZED (
    SELECT episode_id, slot AS observer, target_slot AS target, target_kind AS kind, tick_start, tick_end
    FROM visibility WHERE role = 'crew'
), glimpses AS MATERIALIZED (
    SELECT DISTINCT episode_id, observer, target, kind, ts
    FROM (SELECT *, unnest(range((tick_start + $unit - 1) // $unit * $unit, tick_end, $unit)) AS ts FROM sight)
), samples AS MATERIALIZED (
    SELECT g.episode_id, g.observer, g.target AS suspect, g.ts, s.x, s.y, s.at_task, s.at_vent, (s.x - o.x) ** 2 + (s.y - o.y) ** 2 AS gap2
    FROM glimpses AS g
    JOIN grid AS s ON s.episode_id = g.episode_id AND s.ts = g.ts AND s.slot = g.target
    JOIN grid AS o ON o.episode_id = g.episode_id AND o.ts = g.ts AND o.slot = g.observer
    WHERE g.kind = 'player'
), tailing AS (
    SELECT *, ts - $unit * row_number() OVER (PARTITION BY episode_id, observer, suspect ORDER BY ts) AS streak
    FROM samples WHERE gap2 <= 60 ** 2
), crew AS (
    SELECT DISTINCT episode_id, observer FROM pairs
),

seen (episode_id, observer, suspect, ts, cue, amount) AS (
    SELECT episode_id, observer, suspect, ts, 'observed', 1 FROM samples
    UNION ALL
    SELECT episode_id, observer, suspect, ts, 'dwell', 1 FROM samples WHERE at_task
    UNION ALL
    SELECT episode_id, observer, suspect, ts, 'copresence', 1
    FROM samples LEFT JOIN rules USING (episode_id) WHERE gap2 <= (coalesce(kill_range, 20) + 8) ** 2
    UNION ALL
    SELECT episode_id, observer, suspect, ts, 'tail', row_number() OVER (PARTITION BY episode_id, observer, suspect, streak ORDER BY ts)
    FROM tailing
    UNION ALL
    SELECT episode_id, observer, suspect, ts, 'vent', 1 FROM samples WHERE at_vent
    QUALIFY lag(ts) OVER (PARTITION BY episode_id, observer, suspect ORDER BY ts) IS DISTINCT FROM ts - $unit
    UNION ALL
    SELECT s.episode_id, s.observer, s.suspect, min(s.ts), 'near_body', 1
    FROM samples AS s
    JOIN glimpses AS g ON g.episode_id = s.episode_id AND g.observer = s.observer AND g.ts = s.ts AND g.kind = 'body'
    JOIN stored.bodies AS b ON b.episode_id = g.episode_id AND b.victim_slot = g.target
    WHERE (s.x - b.x) ** 2 + (s.y - b.y) ** 2 <= 32 ** 2
    GROUP BY s.episode_id, s.observer, s.suspect, b.victim_slot
    UNION ALL
    -- Stamped at the death, since until then it is no cue. The observer must have had both in view.
    SELECT s.episode_id, s.observer, s.suspect, k.ts, 'follow_death', 1
    FROM stored.kills AS k
    JOIN samples AS v ON v.episode_id = k.episode_id AND v.suspect = k.victim_slot AND v.ts BETWEEN k.ts - 144 AND k.ts
    JOIN samples AS s ON s.episode_id = v.episode_id AND s.observer = v.observer AND s.ts = v.ts AND s.suspect != v.suspect
    WHERE (s.x - v.x) ** 2 + (s.y - v.y) ** 2 <= 48 ** 2
    UNION ALL
    -- To see the killer and not the victim is to see no kill, and counting it would leak the label.
    SELECT DISTINCT k.episode_id, v.observer, k.slot, k.ts, 'kill', 1
    FROM stored.kills AS k
    JOIN sight AS v ON v.episode_id = k.episode_id AND v.target = k.victim_slot AND k.ts BETWEEN v.tick_start AND v.tick_end
    WHERE list_contains(k.witnesses, v.observer)
    UNION ALL
    SELECT t.episode_id, v.observer, t.slot, t.tick_end, 'task', 1
    FROM stored.task_attempts AS t
    JOIN sight AS v ON v.episode_id = t.episode_id AND v.target = t.slot AND v.kind = 'player'
        AND t.tick_end >= v.tick_start AND t.tick_end < v.tick_end
    WHERE t.outcome = 'completed' AND NOT t.while_dead
),

-- Meetings are public. The call that opens one is stamped on its decision tick, so it counts from the next.
heard (episode_id, observer, suspect, ts, cue, amount) AS (
    SELECT episode_id, observer, slot, ts, kind, 1 FROM stored.meetings JOIN crew USING (episode_id)
    UNION ALL
    SELECT episode_id, observer, slot, ts, 'vote_' || choice, 1 FROM stored.votes JOIN crew USING (episode_id)
    UNION ALL
    SELECT episode_id, target_slot, slot, ts, 'against', 1 FROM stored.votes WHERE choice = 'player'
    UNION ALL
    SELECT episode_id, o.slot, s.slot, greatest(o.ts, s.ts), 'agreed', 1
    FROM stored.votes AS o JOIN stored.votes AS s USING (episode_id, meeting, target_slot)
    UNION ALL
    SELECT episode_id, observer, slot, ts, 'accuser', 1 FROM stored.chat JOIN crew USING (episode_id) WHERE stance = 'accuses'
    UNION ALL
    SELECT episode_id, observer, subject_slot, ts, stance, 1 FROM stored.chat JOIN crew USING (episode_id) WHERE stance IS NOT NULL
)

SELECT
    p.episode_id, p.meeting AS _meeting, p.ts AS _decision_tick, p.observer AS _observer_slot,
    p.observer_name AS _observer_name, p.suspect AS _suspect_slot, p.suspect_name AS _suspect_name,
    p.meeting || '/' || p.observer AS decision, p.label,
    count(*) FILTER (cue = 'kill') AS witnessed_kills,
    count(*) FILTER (cue = 'near_body') AS near_body_bodies,
    count(*) FILTER (cue = 'follow_death') AS follow_death_samples,
    count(*) FILTER (cue = 'tail') AS tail_obs_samples,
    coalesce(max(amount) FILTER (cue = 'tail'), 0) AS tail_obs_max_run,
    count(*) FILTER (cue = 'copresence') AS copresence_killrange_samples,
    count(*) FILTER (cue = 'dwell') AS task_site_dwell_samples,
    count(*) FILTER (cue = 'observed') AS observed_samples,
    count(*) FILTER (cue = 'vent') AS vent_visits,
    count(*) FILTER (cue = 'task') AS tasks_completed_watched,
    count(*) FILTER (cue = 'body') AS reported_bodies,
    count(*) FILTER (cue = 'button') AS button_calls_made,
    count(*) FILTER (cue = 'vote_player') AS votes_cast,
    count(*) FILTER (cue = 'vote_skip') AS votes_skipped,
    count(*) FILTER (cue = 'against') AS voted_against_observer,
    count(*) FILTER (cue = 'agreed') AS vote_agreement_with_observer,
    count(*) FILTER (cue = 'accuser') AS accusations_made,
    count(*) FILTER (cue = 'accuses') AS times_accused,
    count(*) FILTER (cue = 'defends') AS times_defended
FROM pairs AS p
LEFT JOIN (FROM seen UNION ALL FROM heard) AS c
    ON c.episode_id = p.episode_id AND c.observer = p.observer AND c.suspect = p.suspect AND c.ts < p.ts
GROUP BY ALL
