-- question: Who trails whom?
SELECT
    policy, role, target_policy, target_role, count(DISTINCT episode_id) AS games, count(*) AS times,
    count(*) FILTER (chase) AS chases, sum(tick_end - tick_start) AS ticks
FROM following
WHERE ($policy IS NULL OR policy = $policy) OR target_policy = $policy
GROUP BY ALL
ORDER BY ticks DESC, policy, role, target_policy, target_role
