INSERT INTO kill_opportunities BY NAME
WITH sightings AS (
    SELECT
        r.episode_id, r.slot, r.tick_start AS ready_at,
        greatest(v.tick_start, r.tick_start) AS opens, least(v.tick_end, r.tick_end) AS closes
    FROM kill_readiness AS r
    JOIN visibility AS v USING (episode_id, slot)
    JOIN episode_players AS t ON t.episode_id = v.episode_id AND t.slot = v.target_slot
    WHERE v.target_kind = 'player' AND t.role = 'crew' AND opens < closes
    UNION ALL
    -- A kill is an opportunity even if it came on the very tick that it became ready.
    SELECT k.episode_id, k.slot, coalesce(r.tick_start, k.ts), k.ts, k.ts
    FROM kills AS k
    LEFT JOIN kill_readiness AS r ON r.episode_id = k.episode_id AND r.slot = k.slot AND r.tick_end = k.ts
    WHERE k.ready_ticks IS NOT NULL
), marked AS (
    SELECT *, coalesce(opens > 30 + max(closes) OVER earlier, true) AS is_new
    FROM sightings
    WINDOW earlier AS (PARTITION BY episode_id, slot, ready_at ORDER BY opens, closes ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), numbered AS (
    SELECT *, sum(is_new::INTEGER) OVER (PARTITION BY episode_id, slot, ready_at ORDER BY opens, closes) AS island
    FROM marked
), stretches AS (
    SELECT episode_id, slot, min(opens) AS tick_start, max(closes) AS tick_end
    FROM numbered GROUP BY episode_id, slot, ready_at, island
)
SELECT s.*, k.ts IS NOT NULL AS converted, k.victim_slot
FROM stretches AS s
LEFT JOIN kills AS k ON k.episode_id = s.episode_id AND k.slot = s.slot AND k.ts = s.tick_end;
