-- slot, colour, the tick at which it is out, whether to outline it
SELECT slot, color, died_at, role = 'imposter' FROM seats WHERE episode_id = $id
