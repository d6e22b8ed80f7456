-- meaning: The longest run of ticks in a game without moving.
-- kind: bounded
-- better: lower
SELECT episode_id, slot, longest_stillness_ticks AS numerator, 1 AS denominator
FROM agents
