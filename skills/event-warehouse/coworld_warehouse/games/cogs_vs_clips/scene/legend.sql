-- the legend: a shape, its tone, and what it means
SELECT shape, tone, words
FROM (VALUES
    ('square', 'none', 'neutral junction', NULL), ('square', 'good', 'held by the cogs', false),
    ('square', 'bad', 'held by the clips', false), ('square', 'both', 'held by both', false),
    ('square', 'red', 'held by the team of its colour', true),
    ('square', 'station', 'station or extractor', NULL), ('cross', 'none', 'death', NULL)
) AS legend (shape, tone, words, with_teams)
WHERE with_teams IS NULL OR with_teams = (SELECT count(team) > 0 FROM stored.agents WHERE episode_id = $id)
