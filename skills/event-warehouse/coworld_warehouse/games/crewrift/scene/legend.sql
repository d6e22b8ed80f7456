-- the legend: a shape, its tone, and what it means
VALUES
    ('outline', 'none', 'imposter'), ('ring', 'none', 'kill ready'), ('faint', 'none', 'ghost'), ('cross', 'none', 'body'),
    ('square', 'task', 'task'), ('grate', 'none', 'vent')
