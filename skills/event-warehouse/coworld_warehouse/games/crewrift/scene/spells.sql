-- slot, first tick, last tick, name, the ticks that it had lasted before, whether to ring the player
SELECT
    slot, tick_start, tick_end, 'kill ready',
    sum(tick_end - tick_start) OVER (PARTITION BY slot, spell ORDER BY tick_start) - (tick_end - tick_start), true
FROM stored.kill_readiness WHERE episode_id = $id
UNION ALL
SELECT slot, tick_start, tick_end, 'still', 0, false FROM stored.freezes WHERE episode_id = $id AND tick_end - tick_start >= 120
ORDER BY 1, 2, 4
