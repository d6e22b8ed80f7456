-- meaning: Ticks of play from a kill becoming ready to that kill. A wait that never ends is in ready_share instead.
-- kind: bounded
-- better: lower
-- roles: imposter
SELECT episode_id, slot, sum(ready_ticks) AS numerator, count(ready_ticks) AS denominator
FROM kills
GROUP BY ALL
