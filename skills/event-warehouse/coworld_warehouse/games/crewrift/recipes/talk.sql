-- question: What does each policy say, and do its accusations name imposters? This needs no expander.
SELECT
    policy, role, count(DISTINCT episode_id) AS games_with_a_line, count(*) AS lines,
    count(*) FILTER (stance = 'accuses') AS accusations,
    round(avg((subject_role = 'imposter')::INTEGER) FILTER (stance = 'accuses'), 3) AS accusation_accuracy,
    mode(text ORDER BY text) AS commonest_line
FROM chat
WHERE $policy IS NULL OR policy = $policy
GROUP BY ALL
ORDER BY role, accusation_accuracy DESC NULLS LAST, policy
