-- Each seat on each tick, numbered from 1.
CREATE TABLE moves (
    ts INTEGER,
    slot INTEGER,
    x INTEGER,
    y INTEGER,
    moved BOOLEAN, -- null on the first tick, since the starting position is not recorded
    tiles INTEGER -- owned after this tick
);

-- Each tile that changed hands. `slot` painted it.
CREATE TABLE paints (
    ts INTEGER,
    slot INTEGER,
    x INTEGER,
    y INTEGER,
    previous_slot INTEGER -- null if it was blank
);

-- Each game's board and result.
CREATE TABLE boards (
    width INTEGER,
    height INTEGER,
    winner_slot INTEGER, -- null for a tie
    margin_tiles INTEGER,
    grade DOUBLE -- the margin over the board's area, as the official grader gives it
);
