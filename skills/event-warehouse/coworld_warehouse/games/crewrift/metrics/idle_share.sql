-- meaning: Share of living play spent neither moving nor at a task.
-- kind: rate
-- better: lower
SELECT episode_id, slot, idle_ticks AS numerator, alive_ticks AS denominator
FROM seats
