-- meaning: The longest unbroken idle stretch of a game, in ticks of play.
-- kind: bounded
-- better: lower
SELECT episode_id, slot, longest_freeze_ticks AS numerator, 1 AS denominator
FROM seats
