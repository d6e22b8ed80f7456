-- slot (null for the whole game), label, what it is out of, whether it glides, and lists of its ticks and values
WITH crew AS (
    SELECT slot, json_array_length(value->'assigned_tasks') AS assigned
    FROM stored.events WHERE episode_id = $id AND key = 'player_manifest' AND (value->>'role') = 'crew'
), done AS (
    SELECT slot, tick_end AS ts FROM stored.task_attempts WHERE episode_id = $id AND outcome = 'completed'
), tallies AS (
    SELECT NULL AS slot, 'crew tasks' AS label, (SELECT sum(assigned) FROM crew) AS total, list(ts) AS ticks FROM done
    UNION ALL
    SELECT slot, 'tasks', assigned, list(ts) FILTER (ts IS NOT NULL) FROM crew LEFT JOIN done USING (slot) GROUP BY slot, assigned
    UNION ALL
    SELECT slot, 'kills', NULL, list(ts) FILTER (ts IS NOT NULL)
    FROM episode_players LEFT JOIN stored.kills USING (episode_id, slot) WHERE episode_id = $id AND role = 'imposter' GROUP BY slot
)
SELECT slot, label, total, false, list_sort(ifnull(ticks, [])), range(1, ifnull(len(ticks), 0) + 1) FROM tallies ORDER BY 1, 2
