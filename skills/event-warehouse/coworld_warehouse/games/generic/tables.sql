-- Every episode found, usable or not. One that is excluded only for its events keeps its seats and results in the other
-- tables. Any other that is excluded is only in `logs`.
CREATE TABLE episodes (
    game VARCHAR,
    game_version VARCHAR,
    variant VARCHAR,
    scoring VARCHAR, -- which scoring rules, for a game that has changed them
    request_id VARCHAR,
    created_at TIMESTAMP, -- UTC
    job_index INTEGER,
    usable BOOLEAN,
    excluded VARCHAR, -- why not, if not
    detail VARCHAR,
    has_events BOOLEAN, -- without them, its seats have only what the results, the replay and their logs tell
    ticks INTEGER, -- the game's length; for a game with no tables of its own, only the tick of its last event
    cadence INTEGER, -- ticks between snapshots; 0 for events only
    expander VARCHAR, -- name@hash of the program that read it, if one did
    hash_failed BOOLEAN
);

-- One row for each seat.
CREATE TABLE episode_players (
    slot INTEGER,
    policy_version VARCHAR, -- the version's id
    policy_name VARCHAR, -- without the version: group by `policy` to keep versions apart
    role VARCHAR, -- `unknown` in a game without roles
    score DOUBLE,
    win BOOLEAN, -- in a game that names no winner, it had the best score
    tasks INTEGER,
    kills INTEGER,
    identity_source VARCHAR, -- `participants`, or `slot` when nothing says who played
    policy VARCHAR, -- name:vN
    team VARCHAR, -- its side; null when it plays for itself
    result VARCHAR -- `win`, `draw` or `loss`; null when the game names no winner
);

-- Each seat of each game with events: the base for a count, since it has the zeros. While no game has events, every seat.
-- The other columns are Crewrift's, in ticks of play, and null without its events.
CREATE TABLE seats (
    slot INTEGER,
    color VARCHAR,
    alive_ticks INTEGER,
    died_at INTEGER, -- the tick; null for a survivor
    died_by VARCHAR, -- `murder` or `ejection`
    idle_ticks INTEGER, -- alive, not moving and not at a task; needs snapshots, and varies with their cadence
    longest_freeze_ticks INTEGER -- the longest unbroken idle stretch; needs snapshots, and varies with their cadence
);

-- Every event of every game, untyped. Always filter on `key`, and prefer a typed table where there is one.
CREATE TABLE events (
    ts BIGINT, -- the tick
    slot INTEGER, -- -1 for the whole game
    key VARCHAR,
    value VARCHAR -- JSON: `value->>'room'`, in parentheses inside a condition
);

-- Each named metric for each seat. A policy's value is sum(numerator) / sum(denominator). No row means not measured.
CREATE TABLE seat_metrics (
    slot INTEGER,
    metric VARCHAR,
    numerator DOUBLE,
    denominator DOUBLE
);

-- Every line that our own seats printed, but for empty ones. What looks like a secret is `<hidden>`.
-- Games that died are here too, with no `policy`.
CREATE TABLE logs (
    slot INTEGER,
    file VARCHAR, -- the log's name; `zip:member` for one in the seat's artifact
    line BIGINT, -- its number in that file, from 1
    text VARCHAR
);

-- The JSON lines that our own seats wrote to their logs, artifacts and annotations.
CREATE TABLE telemetry (
    ts BIGINT, -- the line's `tick`, `ts` or `step`, or an annotation's `time`; null if it has none
    slot INTEGER,
    event VARCHAR, -- its `event`, `kind`, `type`, `name` or `key`, or an annotation's `function`
    value VARCHAR -- the whole line, but for secrets
);

-- The seats whose logs could be read, so that an event that never fired can be told from a log that is absent.
CREATE TABLE telemetry_seats (
    slot INTEGER,
    lines INTEGER
);
