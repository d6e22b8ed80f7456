-- question: How well does each policy vote, and how often is it voted out?
WITH cast_votes AS (
    SELECT
        v.policy, v.role, count(*) AS meetings, avg((choice = 'skip')::INTEGER) AS skip_rate,
        avg((choice = 'missed')::INTEGER) AS missed_rate, count(target_slot) AS votes_for_a_player,
        avg((target_role = 'imposter')::INTEGER) AS named_imposter_rate,
        count(*) FILTER (target_role = 'crew' AND target_slot = m.ejected_slot) AS helped_eject_crew
    FROM votes AS v JOIN (SELECT episode_id, meeting, ejected_slot FROM meetings) AS m USING (episode_id, meeting)
    GROUP BY ALL
), fates AS (
    SELECT policy, role, count(DISTINCT episode_id) AS games, avg(if(died_by = 'ejection', 1, 0)) AS ejected_rate
    FROM seats WHERE alive_ticks IS NOT NULL GROUP BY ALL
)
SELECT policy, role, games, meetings, votes_for_a_player, helped_eject_crew, round(COLUMNS('_rate$'), 3)
FROM fates LEFT JOIN cast_votes USING (policy, role)
WHERE ($policy IS NULL OR policy = $policy)
ORDER BY role, named_imposter_rate DESC NULLS LAST, policy
