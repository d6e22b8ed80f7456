-- meaning: Share of kill opportunities (kill ready, living crew in view) that ended in a kill.
-- kind: rate
-- better: higher
-- roles: imposter
SELECT episode_id, slot, count(*) FILTER (converted) AS numerator, count(*) AS denominator
FROM kill_opportunities
GROUP BY ALL
