-- meaning: Share of living play spent with a kill ready and unused.
-- kind: rate
-- better: lower
-- roles: imposter
SELECT s.episode_id, s.slot, coalesce(sum(t.tick_end - t.tick_start), 0) AS numerator, s.alive_ticks AS denominator
FROM seats AS s
LEFT JOIN kill_readiness AS t ON t.episode_id = s.episode_id AND t.slot = s.slot
WHERE s.episode_id IN (SELECT episode_id FROM episodes WHERE cadence > 0)
GROUP BY ALL
