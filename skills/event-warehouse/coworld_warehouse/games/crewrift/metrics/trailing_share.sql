-- meaning: Ticks spent following someone, for each tick of living play. Following two at once counts twice.
-- kind: bounded
-- better: neither
SELECT s.episode_id, s.slot, coalesce(sum(t.tick_end - t.tick_start), 0) AS numerator, s.alive_ticks AS denominator
FROM seats AS s
LEFT JOIN following AS t ON t.episode_id = s.episode_id AND t.slot = s.slot
WHERE s.idle_ticks IS NOT NULL -- it has snapshots
GROUP BY ALL
