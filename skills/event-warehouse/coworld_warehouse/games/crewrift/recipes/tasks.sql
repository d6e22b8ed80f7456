-- question: How many tasks are finished, abandoned or done as a ghost, and which station is abandoned most?
WITH stations AS (
    SELECT policy, task AS most_abandoned_task, count(*) AS times
    FROM task_attempts WHERE outcome = 'abandoned' GROUP BY policy, task
    QUALIFY row_number() OVER (PARTITION BY policy ORDER BY times DESC, task) = 1
), totals AS (
    SELECT
        policy, count(DISTINCT episode_id) AS games, count(*) FILTER (outcome = 'completed') AS completed,
        count(*) FILTER (outcome = 'completed' AND while_dead) AS as_ghost,
        count(*) FILTER (outcome = 'abandoned') AS abandoned, count(*) FILTER (outcome = 'interrupted') AS interrupted
    FROM task_attempts GROUP BY ALL
)
FROM totals LEFT JOIN stations USING (policy)
WHERE ($policy IS NULL OR policy = $policy)
ORDER BY policy
