-- meaning: Ticks of play before the first kill, in games with one.
-- kind: bounded
-- better: lower
-- roles: imposter
SELECT episode_id, slot, min(play_tick) AS numerator, 1 AS denominator
FROM kills
GROUP BY ALL
