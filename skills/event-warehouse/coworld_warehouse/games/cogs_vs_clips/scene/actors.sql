-- slot, colour, the tick at which it is out; only where there are several teams
SELECT slot, ['red', 'blue', 'green', 'yellow'][team + 1], NULL FROM stored.agents WHERE episode_id = $id AND team IS NOT NULL
