-- meaning: The team's junction-ticks in a game, which is the score times the game's length. Teammates share it.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, cogs_ticks AS numerator, 1 AS denominator
FROM agents
JOIN territory USING (episode_id)
