-- question: Did the new behaviour fire, and how often? Counts the events in our own seats' telemetry.
WITH logged AS (SELECT policy, count(DISTINCT episode_id) AS games_with_logs FROM telemetry_seats GROUP BY ALL),
events_seen AS (SELECT DISTINCT event FROM telemetry WHERE $event IS NULL UNION SELECT $event WHERE $event IS NOT NULL),
counted AS (
    SELECT policy, event, count(*) AS times, count(DISTINCT episode_id) AS games, median(ts) AS median_tick
    FROM telemetry GROUP BY ALL
)
SELECT
    policy, event, games_with_logs, coalesce(games, 0) AS games_it_fired, coalesce(times, 0) AS times,
    round(coalesce(times, 0) / games_with_logs, 2) AS per_game, median_tick
FROM logged CROSS JOIN events_seen LEFT JOIN counted USING (policy, event)
WHERE ($policy IS NULL OR policy = $policy)
ORDER BY event, policy
