-- question: Every named metric, for each policy and role.
SELECT
    metric, role, policy, round(sum(numerator) / sum(denominator), 4) AS value, count(DISTINCT episode_id) AS games
FROM seat_metrics
WHERE ($policy IS NULL OR policy = $policy) AND ($metric IS NULL OR metric = $metric) AND ($role IS NULL OR role = $role)
GROUP BY ALL
ORDER BY metric, role, value DESC, policy
