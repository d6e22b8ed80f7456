-- meaning: Lines said for each meeting attended.
-- kind: bounded
-- better: neither
SELECT episode_id, slot, count(text) AS numerator, count(DISTINCT meeting) AS denominator
FROM votes
LEFT JOIN chat USING (episode_id, slot, meeting)
GROUP BY ALL
