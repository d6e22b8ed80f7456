-- The game's clock. Only `Playing` is play: meetings freeze everyone. In every table `tick_end` is exclusive.
CREATE TABLE phases (
    phase VARCHAR, -- Lobby, GameInfo, RoleReveal, Playing, MeetingCall, Voting, VoteResult, GameOver
    tick_start INTEGER,
    tick_end INTEGER,
    play_before INTEGER, -- ticks of play before this phase
    meeting INTEGER -- meetings called so far, from 1
);

-- Snapshots of each seat, on the cadence and on every tick with an event, ghosts included. Rows are not evenly
-- spaced, so for time use sum(play_ticks) and never count(*). Needs snapshots.
CREATE TABLE states (
    ts INTEGER,
    slot INTEGER,
    play_ticks INTEGER, -- ticks of play that this row stands for; 0 outside play
    phase VARCHAR,
    alive BOOLEAN,
    connected BOOLEAN,
    x INTEGER, -- pixels
    y INTEGER,
    vel_x INTEGER, -- 1/256 pixel a tick
    vel_y INTEGER,
    room VARCHAR, -- the nearest one, in a corridor
    inside_room BOOLEAN,
    active_task INTEGER, -- -1 if none
    task_progress INTEGER,
    kill_cooldown INTEGER, -- meaningless for crew
    vent_cooldown INTEGER,
    button_calls_used INTEGER,
    reward INTEGER,
    rest VARCHAR -- the snapshot's other fields, as JSON
);

-- Each body. Needs snapshots.
CREATE TABLE bodies (
    ts INTEGER, -- the tick of the kill
    victim_slot INTEGER,
    x INTEGER,
    y INTEGER,
    tick_end INTEGER -- when it was cleared away
);

-- Each murder. `slot` is the killer.
CREATE TABLE kills (
    ts INTEGER,
    slot INTEGER,
    victim_slot INTEGER,
    play_tick INTEGER, -- ticks of play before it
    room VARCHAR,
    x INTEGER, -- needs snapshots
    y INTEGER, -- needs snapshots
    ready_ticks INTEGER, -- ticks of play between the kill becoming ready and this; needs snapshots
    witnesses INTEGER[] -- the other living crew who had the killer in view, so `len(witnesses) = 0` is a kill with no witness; needs snapshots
);

-- Every death, by murder or by vote. A murder's room and witnesses are in `kills`.
CREATE TABLE deaths (
    ts INTEGER,
    slot INTEGER,
    cause VARCHAR, -- `murder` or `ejection`
    killer_slot INTEGER,
    play_tick INTEGER
);

-- Each meeting. `slot` called it.
CREATE TABLE meetings (
    ts INTEGER, -- when voting opened, 72 ticks after the call
    slot INTEGER,
    meeting INTEGER,
    kind VARCHAR, -- `body` or `button`
    body_slot INTEGER,
    room VARCHAR, -- where the body lay
    called_at INTEGER,
    voting_end INTEGER,
    ejected_slot INTEGER -- null if nobody was
);

-- One row for each living seat in each meeting, also when it did not vote.
CREATE TABLE votes (
    ts INTEGER, -- null for a missed vote
    slot INTEGER,
    meeting INTEGER,
    choice VARCHAR, -- `player`, `skip` or `missed`
    target_slot INTEGER
);

-- Every line that was heard. It comes from the replay, since a trace keeps only six lines of each meeting.
-- In a game without events it has no `meeting`, and may include lines that the game refused, such as a ghost's.
CREATE TABLE chat (
    ts INTEGER,
    slot INTEGER,
    meeting INTEGER,
    text VARCHAR,
    stance VARCHAR, -- `accuses`, `defends` or null, by keywords; a defence word outranks an accusation word
    subject_slot INTEGER, -- the first other colour named
    source VARCHAR -- `replay`, or `trace` for an episode that has none
);

-- What the replay alone tells of each seat, in a game without events.
CREATE TABLE inputs (
    slot INTEGER,
    color VARCHAR,
    joined_at INTEGER,
    left_at INTEGER, -- null if it stayed
    key_changes INTEGER, -- how often it pressed or let go of keys
    last_key_at INTEGER -- long before `episodes.ticks`, it was dead with nothing to do, or stuck
);

-- Each start of a task, ghosts' included.
CREATE TABLE task_attempts (
    slot INTEGER,
    task INTEGER,
    tick_start INTEGER,
    tick_end INTEGER, -- for an abandoned one, the latest that it can have been left
    outcome VARCHAR, -- `completed`, `abandoned`, or `interrupted` by a meeting, a murder or the game's end
    while_dead BOOLEAN
);

-- Each stay in a room, within one stretch of play.
CREATE TABLE room_visits (
    slot INTEGER,
    room VARCHAR,
    tick_start INTEGER,
    tick_end INTEGER,
    alive BOOLEAN
);

-- Each walk from one room to the next. The teleport home after a meeting is not one.
CREATE TABLE routes (
    slot INTEGER,
    from_room VARCHAR,
    to_room VARCHAR,
    tick_start INTEGER,
    tick_end INTEGER,
    alive BOOLEAN
);

-- When a living seat had a player or a body in view. Needs snapshots, and is exact at any cadence.
CREATE TABLE visibility (
    slot INTEGER,
    target_slot INTEGER,
    target_kind VARCHAR, -- `player` or `body`
    tick_start INTEGER,
    tick_end INTEGER,
    room VARCHAR -- where the target was last seen
);

-- When a living imposter's kill was ready, in play. Needs snapshots, and is exact at any cadence.
CREATE TABLE kill_readiness (
    slot INTEGER,
    tick_start INTEGER,
    tick_end INTEGER,
    spell INTEGER -- shared by the rows that only a button meeting separates
);

-- Each stretch in which a ready imposter had living crew in view. Gaps of up to 30 ticks do not end one.
-- Needs snapshots.
CREATE TABLE kill_opportunities (
    slot INTEGER,
    tick_start INTEGER,
    tick_end INTEGER,
    converted BOOLEAN, -- a kill came during it, or within 30 ticks
    victim_slot INTEGER
);

-- Each idle stretch of two seconds or more: alive, in play, not moving and not at a task.
-- Needs snapshots, and varies with their cadence.
CREATE TABLE freezes (
    slot INTEGER,
    tick_start INTEGER,
    tick_end INTEGER,
    room VARCHAR
);

-- Two living seats within 32 pixels for 24 ticks of play or more. `slot` is the lower of the two.
-- Needs snapshots, and varies with their cadence.
CREATE TABLE proximity (
    slot INTEGER,
    other_slot INTEGER,
    tick_start INTEGER,
    tick_end INTEGER,
    last_observed_tick INTEGER,
    ended_by VARCHAR, -- `separation`, `player_absent_or_dead` or `phase_changed`
    sample_count INTEGER,
    min_distance DOUBLE,
    median_distance DOUBLE,
    max_distance DOUBLE,
    rooms VARCHAR[],
    isolated_fraction DOUBLE, -- share of the time with nobody else alive within 44 pixels of either
    isolated BOOLEAN -- that share is 0.8 or more. It takes 24 ticks of closeness, so it misses a quick kill: for a kill with no witness, use `kills.witnesses`
);

-- A proximity stretch in which both walked the same way and `slot` was behind `target_slot`.
-- Needs snapshots, and varies with their cadence.
CREATE TABLE following (
    slot INTEGER,
    target_slot INTEGER,
    tick_start INTEGER,
    tick_end INTEGER,
    last_observed_tick INTEGER,
    ended_by VARCHAR,
    alignment_ratio DOUBLE, -- share of steps in the same direction; 0.6 or more
    lag_ratio DOUBLE, -- share that land near where the target was; 0.35 or more
    behind_ratio DOUBLE, -- share taken from behind; 0.6 or more, which only one of the two can have
    start_distance DOUBLE,
    end_distance DOUBLE,
    chase BOOLEAN -- the gap closed by 8 pixels or more
);

-- A living seat within 36 pixels of a body for 24 ticks of play or more.
-- Needs snapshots, and varies with their cadence.
CREATE TABLE near_body (
    slot INTEGER,
    victim_slot INTEGER,
    tick_start INTEGER,
    tick_end INTEGER,
    last_observed_tick INTEGER,
    ended_by VARCHAR,
    min_distance DOUBLE,
    median_distance DOUBLE,
    rooms VARCHAR[]
);
