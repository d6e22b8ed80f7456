-- meaning: Share of votes for a player that named an imposter, when the voter is one.
-- kind: rate
-- better: lower
-- roles: imposter
SELECT t.episode_id, t.slot, count(*) FILTER (p.role = 'imposter') AS numerator, count(*) AS denominator
FROM votes AS t
JOIN episode_players AS p ON p.episode_id = t.episode_id AND p.slot = t.target_slot
GROUP BY ALL
