-- question: How much of each item does an agent gain in a game?
SELECT policy, item, round(sum(change) / any_value(agents), 2) AS gained_per_agent, any_value(agents) AS agents
FROM inventory
JOIN (SELECT policy, count(*) AS agents FROM agents SEMI JOIN positions USING (episode_id, slot) GROUP BY ALL) USING (policy)
WHERE change > 0 AND item NOT IN ('hp', 'energy', 'solar') AND ($policy IS NULL OR policy = $policy)
GROUP BY ALL ORDER BY ALL
