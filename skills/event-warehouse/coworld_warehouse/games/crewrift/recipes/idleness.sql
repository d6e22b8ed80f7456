-- question: How much of its living play does each policy stand idle, and where is its worst freeze?
WITH worst AS (
    SELECT policy, role, tick_end - tick_start AS worst_ticks, episode_id AS worst_episode, tick_start AS at_tick, room
    FROM freezes
    QUALIFY row_number() OVER (PARTITION BY policy, role ORDER BY worst_ticks DESC, episode_id, tick_start) = 1
), usual AS (
    SELECT
        policy, role, count(DISTINCT episode_id) AS games, round(sum(idle_ticks) / sum(alive_ticks), 3) AS idle_share,
        round(avg(longest_freeze_ticks)) AS longest_freeze_ticks
    FROM seats WHERE idle_ticks IS NOT NULL GROUP BY ALL
)
FROM usual LEFT JOIN worst USING (policy, role)
WHERE ($policy IS NULL OR policy = $policy)
ORDER BY role, idle_share DESC, policy
