-- question: Which behaviours separate a policy from the three that win most, and its wins from its losses? Descriptive: `survey` tests them, and `event_counts` has the kinds of event.
-- requires: policy
WITH leaders AS (
    SELECT role, policy FROM episode_players WHERE policy != $policy GROUP BY role, policy
    QUALIFY row_number() OVER (PARTITION BY role ORDER BY (sum(win::INTEGER) + 1) / (count(*) + 2) DESC, avg(score) DESC, policy) <= 3
), measured AS (
    SELECT m.*, p.win, m.policy = $policy AS ours, leaders.policy IS NOT NULL AS leader
    FROM seat_metrics AS m
    JOIN episode_players AS p USING (episode_id, slot)
    LEFT JOIN leaders ON leaders.role = m.role AND leaders.policy = m.policy
    WHERE metric NOT IN ('win_rate', 'score') AND (ours OR leader)
), figures AS (
    SELECT
        role, metric, count(DISTINCT episode_id) FILTER (ours) AS games,
        sum(numerator) FILTER (ours) / sum(denominator) FILTER (ours) AS us,
        sum(numerator) FILTER (leader) / sum(denominator) FILTER (leader) AS leaders,
        sum(numerator) FILTER (ours AND win) / sum(denominator) FILTER (ours AND win) AS in_wins,
        sum(numerator) FILTER (ours AND NOT win) / sum(denominator) FILTER (ours AND NOT win) AS in_losses,
        (us - leaders) / nullif(stddev(numerator / denominator), 0) AS gap_in_sd
    FROM measured GROUP BY role, metric
)
SELECT role, metric, games, round(COLUMNS('^(us|leaders|in_wins|in_losses|gap_in_sd)$'), 3)
FROM figures WHERE games > 0
ORDER BY abs(gap_in_sd) DESC NULLS LAST, role, metric
