-- question: What happened in one game, in order?
-- requires: episode
-- A game with a timeline of its own replaces this one.
WITH happened AS (SELECT *, row_number() OVER () AS place FROM stored.events WHERE episode_id = $episode)
SELECT ts, nullif(slot, -1) AS slot, policy, role, key AS what, value AS details
FROM happened LEFT JOIN episode_players USING (episode_id, slot)
WHERE $kind IS NULL OR key = $kind
ORDER BY ts, place
