-- question: What does this warehouse hold, and what was left out?
SELECT game, game_version, coalesce(excluded, 'usable') AS status, has_events, cadence, expander, count(*) AS episodes
FROM episodes GROUP BY ALL ORDER BY ALL
