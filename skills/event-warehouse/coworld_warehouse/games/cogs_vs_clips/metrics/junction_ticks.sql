-- meaning: The team's junction-ticks in a game, which is the score times the game's length. Teammates share it.
-- kind: bounded
-- better: higher
SELECT episode_id, slot, coalesce(team_junction_ticks, cogs_ticks) AS numerator, 1 AS denominator
FROM agents
LEFT JOIN territory USING (episode_id)
