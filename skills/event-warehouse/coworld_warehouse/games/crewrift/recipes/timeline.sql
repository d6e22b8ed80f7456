-- question: What happened in one game, in order?
-- requires: episode
WITH happened AS (
    SELECT episode_id, ts, slot, 'kills ' || victim_policy || ' (seat ' || victim_slot || ') in ' || room AS what FROM kills
    UNION ALL SELECT episode_id, ts, slot, 'calls a ' || kind || ' meeting' FROM meetings
    UNION ALL SELECT episode_id, ts, slot, 'says: ' || text FROM chat
    UNION ALL SELECT episode_id, ts, slot, 'votes: ' || coalesce('seat ' || target_slot, 'skip') FROM votes WHERE ts IS NOT NULL
    UNION ALL SELECT episode_id, ts, slot, 'is ejected' FROM deaths WHERE cause = 'ejection'
    UNION ALL SELECT episode_id, ticks, NULL, 'winner: ' || coalesce(min(role) FILTER (win), 'nobody')
    FROM episodes JOIN episode_players USING (episode_id) WHERE ticks IS NOT NULL GROUP BY episode_id, ticks
)
-- Chat names players by colour.
SELECT ts, slot, color, policy, role, what
FROM happened
LEFT JOIN episode_players USING (episode_id, slot)
LEFT JOIN (
    SELECT episode_id, slot, color FROM seats WHERE color IS NOT NULL UNION SELECT episode_id, slot, color FROM inputs
) USING (episode_id, slot)
WHERE episode_id = $episode
ORDER BY ts, slot IS NULL, what, slot
