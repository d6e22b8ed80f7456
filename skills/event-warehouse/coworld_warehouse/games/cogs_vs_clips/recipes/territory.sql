-- question: What lies behind the score: junction-ticks, alignments and their hold, deaths, and stillness?
SELECT
    policy, count(DISTINCT episode_id) AS games,
    round(sum(numerator) FILTER (metric = 'score') / sum(denominator) FILTER (metric = 'score'), 2)
        AS score,
    round(sum(numerator) FILTER (metric = 'junction_ticks') / sum(denominator) FILTER (metric = 'junction_ticks'), 0)
        AS junction_ticks,
    round(sum(numerator) FILTER (metric = 'junctions_aligned') / sum(denominator) FILTER (metric = 'junctions_aligned'), 2)
        AS junctions_aligned,
    round(sum(numerator) FILTER (metric = 'mean_hold_ticks') / sum(denominator) FILTER (metric = 'mean_hold_ticks'), 0)
        AS mean_hold_ticks,
    round(sum(numerator) FILTER (metric = 'deaths') / sum(denominator) FILTER (metric = 'deaths'), 2)
        AS deaths,
    round(sum(numerator) FILTER (metric = 'zero_hp_ticks') / sum(denominator) FILTER (metric = 'zero_hp_ticks'), 0)
        AS zero_hp_ticks,
    round(sum(numerator) FILTER (metric = 'longest_stillness_ticks') / sum(denominator) FILTER (metric = 'longest_stillness_ticks'), 0)
        AS longest_stillness_ticks,
    round(sum(numerator) FILTER (metric = 'cargo_gained') / sum(denominator) FILTER (metric = 'cargo_gained'), 2)
        AS cargo_gained
FROM seat_metrics
WHERE episode_id IN (SELECT episode_id FROM agents) AND ($policy IS NULL OR policy = $policy)
GROUP BY ALL
ORDER BY score DESC, policy
