-- meaning: Share of accusations that named an imposter.
-- kind: rate
-- better: higher
-- roles: crew
SELECT t.episode_id, t.slot, count(*) FILTER (p.role = 'imposter') AS numerator, count(*) AS denominator
FROM chat AS t
JOIN episode_players AS p ON p.episode_id = t.episode_id AND p.slot = t.subject_slot
WHERE t.stance = 'accuses'
GROUP BY ALL
