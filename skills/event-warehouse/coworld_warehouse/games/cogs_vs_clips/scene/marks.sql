-- first tick, last tick, x, y, slot
SELECT ts, ts + greatest(zero_hp_ticks, 20), x + 0.5, y + 0.5, slot FROM stored.agent_deaths WHERE episode_id = $id
