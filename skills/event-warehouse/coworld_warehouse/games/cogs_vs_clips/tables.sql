-- A summary of each agent. A figure that cannot be had is null: on Polyworld with no trace, that is all but
-- `team_junction_ticks` and what the seat printed about itself.
CREATE TABLE agents (
    slot INTEGER,
    deaths INTEGER, -- a lower bound: a death that is healed within its own tick leaves no mark
    zero_hp_ticks INTEGER,
    longest_stillness_ticks INTEGER, -- can be a few short of the engine's own, which counts a vibe change twice
    junctions_aligned INTEGER,
    junction_ticks INTEGER, -- held by the junctions that it aligned
    cargo_gained INTEGER,
    cargo_lost_to_deaths INTEGER,
    role_switches INTEGER, -- changes of gear that a death did not force
    death_loop BOOLEAN, -- it lost its gear to three deaths, or a death cost more cargo than it had gained since the last
    team INTEGER, -- 0 to 3 in FourScore; null where the cogs are one team
    team_junction_ticks BIGINT, -- held by its whole team
    left_out VARCHAR -- why the lines that it printed about itself could not be used
);

-- Where each agent stood, a row for each move. Tick 0 is the state after the first step; north is y - 1.
CREATE TABLE positions (
    ts INTEGER,
    slot INTEGER,
    x INTEGER,
    y INTEGER,
    ticks INTEGER -- how long it stayed
);

-- Each change of an agent's inventory. Throughput is sum(change) FILTER (change > 0); hp and solar are understated,
-- since a gain and a loss within one tick cancel.
CREATE TABLE inventory (
    ts INTEGER,
    slot INTEGER,
    item VARCHAR,
    amount INTEGER,
    change INTEGER -- 0 at tick 0
);

-- Each time that an agent's hp reached 0. It walks on, and does not respawn.
CREATE TABLE agent_deaths (
    ts INTEGER,
    slot INTEGER,
    x INTEGER,
    y INTEGER,
    zero_hp_ticks INTEGER,
    gear_lost VARCHAR,
    cargo_lost INTEGER,
    recovery_ticks INTEGER -- until it had gear again; null if it lost none, or never did
);

-- Each junction's state over time. `tick_end` is exclusive.
CREATE TABLE junctions (
    junction INTEGER,
    x INTEGER,
    y INTEGER,
    tick_start INTEGER,
    tick_end INTEGER,
    state VARCHAR, -- `cogs_only`, `clips_only`, `both` or `neither`
    team INTEGER -- which team of cogs holds it, in FourScore
);

-- Each time that the cogs took a junction. `slot` did it, or is null when that is in doubt.
CREATE TABLE alignments (
    ts INTEGER,
    slot INTEGER,
    junction INTEGER,
    held_ticks INTEGER, -- 0 if it was lost again within the tick
    method VARCHAR, -- `heart` (faced it and paid; exact), `stated` (by a trace), `adjacent`, `adjacent_before`, `ambiguous` or `unknown`
    candidates INTEGER[]
);

-- Each game's junction-ticks. A junction that both sides hold counts for both.
CREATE TABLE territory (
    junctions INTEGER,
    cogs_ticks BIGINT, -- of all four teams together, in FourScore
    clips_ticks BIGINT,
    both_ticks BIGINT,
    changes INTEGER -- of any junction's state
);

-- Everything on the map that is not an agent or a junction.
CREATE TABLE map_objects (
    type VARCHAR,
    x INTEGER,
    y INTEGER
);
