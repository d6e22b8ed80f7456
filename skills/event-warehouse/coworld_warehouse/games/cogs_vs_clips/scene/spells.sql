-- slot, first tick, last tick, name, the ticks that it had lasted before, whether to ring the player
SELECT slot, ts, ts + ticks, 'still', 0, false FROM stored.positions WHERE episode_id = $id AND ticks >= 50 ORDER BY 1, 2
