-- Moments worth watching for $policy: episode, kind, interest from 0 to 1, reason, and the tick to start from.
-- A game is interesting when its agents fared differently and junctions changed hands. Each signal is scaled by its
-- largest value in these games, and one that never varies, such as the score among teammates, is left out.
WITH geared AS (
    SELECT episode_id, slot, count(*) AS gear FROM inventory
    WHERE change > 0 AND item IN ('aligner', 'scrambler', 'miner', 'scout') GROUP BY ALL
), spreads AS (
    SELECT
        episode_id, max(score) - min(score) AS score, max(cargo_gained) - min(cargo_gained) AS cargo,
        max(ifnull(gear, 0)) - min(ifnull(gear, 0)) AS gear, max(deaths) - min(deaths) AS deaths, any_value(changes) AS changes
    FROM agents
    JOIN (SELECT episode_id, slot, score FROM episode_players) USING (episode_id, slot)
    LEFT JOIN geared USING (episode_id, slot)
    LEFT JOIN territory USING (episode_id)
    WHERE episode_id IN (SELECT episode_id FROM positions)
    GROUP BY episode_id HAVING bool_or(policy = $policy)
)
SELECT
    episode_id, 'eventful',
    0.8 * ifnull(list_avg([
        score / nullif(max(score) OVER (), 0), cargo / nullif(max(cargo) OVER (), 0), gear / nullif(max(gear) OVER (), 0),
        deaths / nullif(max(deaths) OVER (), 0), changes / nullif(max(changes) OVER (), 0)
    ]), 0),
    format('Junctions changed state {} times, and its agents differed by {} in cargo gained.', ifnull(changes, 0), cargo), NULL
FROM spreads
UNION ALL
SELECT episode_id, 'death_loop', 0.9, format('Agent {} was in a death loop, and died {} times.', slot, deaths), NULL
FROM agents WHERE policy = $policy AND death_loop
UNION ALL
SELECT episode_id, 'stalled', 0.5 + 0.4 * least(ticks / 5000, 1), format('Agent {} did not move for {:,} ticks.', slot, ticks), ts
FROM positions WHERE policy = $policy AND ticks >= 250
UNION ALL
SELECT episode_id, 'stalled', 0.5 + 0.4 * least(longest_stillness_ticks / 5000, 1),
    format('Agent {} did not move for {:,} ticks.', slot, longest_stillness_ticks), NULL
FROM agents ANTI JOIN positions USING (episode_id, slot) WHERE policy = $policy AND longest_stillness_ticks >= 250
