-- slot, colour, the tick at which it is out, whether to outline it; only where there are several teams
SELECT slot, ['red', 'blue', 'green', 'yellow'][team + 1], NULL, false FROM stored.agents WHERE episode_id = $id AND team IS NOT NULL
