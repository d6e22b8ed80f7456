-- question: How does each policy version do in each role, beside the rest of the same games? If a game names no winner, `win_rate` means the best score.
WITH own AS (
    SELECT
        policy, role, count(DISTINCT episode_id) AS games, count(*) AS seats, avg(win::INTEGER) AS win_rate,
        avg((result = 'draw')::INTEGER) AS draw_rate,
        avg(score) AS score, avg(kills) AS kills, avg(tasks) AS tasks
    FROM episode_players GROUP BY ALL
), met AS (
    SELECT us.policy, role, avg(them.win::INTEGER) AS field_win_rate, avg(them.score) AS field_score
    FROM (SELECT DISTINCT episode_id, policy FROM episode_players) AS us
    JOIN episode_players AS them ON them.episode_id = us.episode_id AND them.policy != us.policy
    GROUP BY ALL
)
SELECT policy, role, games, seats, round(COLUMNS('win_rate|draw_rate|score|kills|tasks'), 3)
FROM own LEFT JOIN met USING (policy, role)
WHERE ($policy IS NULL OR policy = $policy)
ORDER BY role, win_rate DESC, score DESC, policy
