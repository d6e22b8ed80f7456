-- question: What happened in one game, in order?
-- requires: episode
SELECT ts, nullif(slot, -1) AS slot, policy, key AS what, value AS details
FROM (SELECT episode_id, ts, slot, key, value FROM events WHERE episode_id = $episode)
LEFT JOIN episode_players USING (episode_id, slot)
WHERE $kind IS NULL OR key = $kind
ORDER BY ts, slot, key
