-- question: How often does an opportunity become a kill, how long after it is ready, how early, and who sees it?
SELECT
    policy, role, count(DISTINCT episode_id) AS games,
    round(sum(numerator) FILTER (metric = 'kill_conversion') / sum(denominator) FILTER (metric = 'kill_conversion'), 3)
        AS kill_conversion,
    round(sum(numerator) FILTER (metric = 'kills') / sum(denominator) FILTER (metric = 'kills'), 3)
        AS kills,
    round(sum(numerator) FILTER (metric = 'ready_to_kill_ticks') / sum(denominator) FILTER (metric = 'ready_to_kill_ticks'), 0)
        AS ready_to_kill_ticks,
    round(sum(numerator) FILTER (metric = 'ready_share') / sum(denominator) FILTER (metric = 'ready_share'), 3)
        AS ready_share,
    round(sum(numerator) FILTER (metric = 'first_kill_ticks') / sum(denominator) FILTER (metric = 'first_kill_ticks'), 0)
        AS first_kill_ticks,
    round(sum(numerator) FILTER (metric = 'witnessed_kill_rate') / sum(denominator) FILTER (metric = 'witnessed_kill_rate'), 3)
        AS witnessed_kill_rate
FROM seat_metrics
WHERE role = 'imposter' AND ($policy IS NULL OR policy = $policy)
GROUP BY ALL
ORDER BY role, kill_conversion DESC, policy
