-- meaning: Share of kills that another living crewmate had in view.
-- kind: rate
-- better: lower
-- roles: imposter
SELECT episode_id, slot, count(*) FILTER (len(witnesses) > 0) AS numerator, count(witnesses) AS denominator
FROM kills
GROUP BY ALL
