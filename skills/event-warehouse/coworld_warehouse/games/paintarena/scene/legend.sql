-- the legend: a shape, its tone, and what it means
VALUES ('square', 'none', 'a tile has the colour of its owner')
