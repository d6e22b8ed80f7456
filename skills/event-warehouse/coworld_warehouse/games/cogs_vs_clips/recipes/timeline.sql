-- question: What happened in one game, in order? Moves and inventory are shown only when asked for as `kind`.
-- requires: episode
SELECT ts, nullif(slot, -1) AS slot, policy, key AS what, value AS details
FROM (SELECT episode_id, ts, slot, key, value FROM events WHERE episode_id = $episode)
LEFT JOIN episode_players USING (episode_id, slot)
WHERE key = $kind OR ($kind IS NULL AND key NOT IN ('position', 'inventory') AND (key != 'junction_state' OR ts > 0))
ORDER BY ALL
