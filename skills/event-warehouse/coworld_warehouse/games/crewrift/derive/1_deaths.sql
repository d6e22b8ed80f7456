-- `died` is only ever an ejection; a murder's victim gets `body`.
INSERT INTO deaths BY NAME
SELECT
    d.episode_id, d.ts,
    if(d.key = 'kill', d.victim_slot, d.slot) AS slot,
    if(d.key = 'kill', 'murder', 'ejection') AS cause,
    if(d.key = 'kill', d.slot, NULL) AS killer_slot,
    max(p.play_before + least(d.ts, p.tick_end) - p.tick_start) AS play_tick
FROM e AS d
JOIN play AS p ON p.episode_id = d.episode_id AND p.tick_start <= d.ts
WHERE d.key IN ('kill', 'died')
GROUP BY ALL;

INSERT INTO kills BY NAME
WITH waited AS (
    SELECT episode_id, slot, max(tick_end) AS ts, sum(tick_end - tick_start) AS ticks
    FROM kill_readiness GROUP BY episode_id, slot, spell
), seen AS (
    SELECT d.episode_id, d.slot, list_sort(list(DISTINCT v.slot)) AS witnesses
    FROM deaths AS d
    JOIN visibility AS v ON v.episode_id = d.episode_id AND v.target_slot = d.killer_slot AND v.target_kind = 'player'
    JOIN episode_players AS w ON w.episode_id = v.episode_id AND w.slot = v.slot
    -- A kill that ends the game also ends every sighting, on that very tick.
    JOIN play AS p ON p.episode_id = d.episode_id AND d.ts BETWEEN p.tick_start AND p.tick_end
    WHERE least(d.ts, p.tick_end - 1) BETWEEN v.tick_start AND v.tick_end - 1 AND v.slot != d.slot AND w.role = 'crew'
    GROUP BY ALL
)
SELECT
    d.episode_id, d.ts, d.killer_slot AS slot, d.slot AS victim_slot, d.play_tick, b.room, bodies.x, bodies.y,
    if(episodes.cadence > 0, coalesce(waited.ticks, 0), NULL) AS ready_ticks,
    if(episodes.cadence > 0, coalesce(seen.witnesses, []), NULL) AS witnesses
FROM deaths AS d
JOIN episodes USING (episode_id)
LEFT JOIN (FROM e WHERE key = 'body') AS b ON b.episode_id = d.episode_id AND b.slot = d.slot
LEFT JOIN bodies ON bodies.episode_id = d.episode_id AND bodies.victim_slot = d.slot
LEFT JOIN waited ON waited.episode_id = d.episode_id AND waited.slot = d.killer_slot AND waited.ts = d.ts
LEFT JOIN seen ON seen.episode_id = d.episode_id AND seen.slot = d.slot
WHERE d.cause = 'murder';

INSERT INTO seats BY NAME
WITH idle AS (SELECT episode_id, slot, sum(ticks) AS total, max(ticks) AS longest FROM idle_stretches GROUP BY ALL),
played AS (SELECT episode_id, sum(if(phase = 'Playing', tick_end - tick_start, 0)) AS ticks FROM phases GROUP BY ALL)
SELECT
    p.episode_id, p.slot, m.color, d.ts AS died_at, d.cause AS died_by,
    coalesce(d.play_tick, played.ticks) AS alive_ticks,
    if(episodes.cadence > 0, coalesce(idle.total, 0), NULL) AS idle_ticks,
    if(episodes.cadence > 0, coalesce(idle.longest, 0), NULL) AS longest_freeze_ticks
FROM episode_players AS p
JOIN episodes USING (episode_id)
JOIN played USING (episode_id)
LEFT JOIN (FROM e WHERE key = 'player_manifest') AS m USING (episode_id, slot)
LEFT JOIN deaths AS d USING (episode_id, slot)
LEFT JOIN idle USING (episode_id, slot);
