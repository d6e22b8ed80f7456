-- question: Which kinds of event are there, and how many does a seat of each policy have in a game? Each is the metric `event:KIND`.
WITH played AS (
    SELECT policy, role, count(DISTINCT episode_id) AS games, count(*) AS seats
    FROM episode_players SEMI JOIN (FROM episodes WHERE has_events) USING (episode_id) GROUP BY ALL
), counted AS (
    SELECT key AS kind, p.policy, p.role, count(*) AS times
    FROM events JOIN episode_players AS p USING (episode_id, slot)
    SEMI JOIN (FROM episodes WHERE has_events) USING (episode_id) WHERE $kind IS NULL OR key = $kind GROUP BY ALL
)
SELECT kind, policy, role, games, coalesce(times, 0) AS times, round(coalesce(times, 0) / seats, 3) AS per_seat
FROM played CROSS JOIN (SELECT DISTINCT kind FROM counted) LEFT JOIN counted USING (kind, policy, role)
WHERE $policy IS NULL OR policy = $policy
ORDER BY kind, role, per_seat DESC, policy
