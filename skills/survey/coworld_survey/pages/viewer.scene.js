"use strict";
// What is so at any tick. Rows are arrays, laid out as in each game's scene/*.sql.
const $ = (id) => document.getElementById(id);
const scene = JSON.parse($("scene").textContent);
// Without a map there is no natural pace, so the game plays in half a minute at the usual speed.
const [width, height, ticksPerSecond, radius, topSpeed] = scene.board[0] ?? [0, 0, scene.ticks / 120, 0, 0];

const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#7f7f7f"];
const NAMED = new Map(Object.entries({
  red: "#d8342a", blue: "#2f6fdf", green: "#1e9e4a", pink: "#f08cc0", orange: "#f08a1c", yellow: "#e8cf2a", purple: "#8b52d6", cyan: "#2cc7d8",
}));

/** The colour that a seat or a team is named after, if it is. */
function colourNamed(name) {
  const word = String(name).toLowerCase().replaceAll(" ", "");
  return NAMED.get(word) ?? (/^[a-z]+$/.test(word) && CSS.supports("color", word) ? word : null);
}

const seats = [];
for (const [slot, policy, role, team] of scene.seats) {
  const colour = colourNamed(team) ?? PALETTE[slot % PALETTE.length];
  seats[slot] = { slot, policy, role, team, colour, ours: policy === scene.policy, out: null, track: [] };
}
for (const [slot, name, out, outlined] of scene.actors) {
  Object.assign(seats[slot], { name, out, outlined, colour: colourNamed(name) ?? seats[slot].colour });
}
for (const [slot, ticks, xs, ys] of scene.tracks) seats[slot].track = ticks.map((at, n) => [at, xs[n], ys[n]]);
/** The first tick at which every player is on the map. */
const openingTick = Math.max(0, ...scene.tracks.map(([, ticks]) => ticks[0]));
/** Whether a mark on our seats tells them from any others. */
const marksOurs = seats.some((seat) => seat.ours) && seats.some((seat) => !seat.ours);

const counters = scene.counters.map(([slot, label, total, glides, ticks, values]) => (
  { slot, label, total, glides, steps: ticks.map((at, n) => [at, values[n]]) }
));
const spells = scene.spells.map(([slot, from, to, name, before, ringed]) => ({ slot, from, to, name, before, ringed }));
const events = scene.events.map(([at, slot, major, text, x, y]) => ({ at, seat: seats[slot], major, text, x, y }));

/** The index of the last row whose first item is at or before `at`; -1 if there is none. */
function lastAt(rows, at) {
  let low = 0;
  let high = rows.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle][0] <= at) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The values of two rows that each begin with a tick, blended for a tick between them. */
function between(now, next, at) {
  const part = (at - now[0]) / (next[0] - now[0]);
  return now.map((value, n) => value + part * (next[n] - value)).slice(1);
}

function placeOf(seat, at) {
  const index = lastAt(seat.track, at);
  if (index < 0) return null;
  const [now, next] = seat.track.slice(index, index + 2);
  // Between snapshots a walker glides; a jump too far to have been walked is a teleport or a vent.
  const walked = next && Math.hypot(next[1] - now[1], next[2] - now[2]) <= topSpeed * (next[0] - now[0]);
  return walked ? between(now, next, at) : now.slice(1);
}

function valueOf(counter, at) {
  const index = lastAt(counter.steps, at);
  if (index < 0) return 0;
  const [now, next] = counter.steps.slice(index, index + 2);
  return counter.glides && next ? between(now, next, at)[0] : now[1];
}

const isOut = (seat, at) => seat.out !== null && seat.out <= at;
const spellsOf = (seat, at) => spells.filter(({ slot, from, to }) => slot === seat.slot && from <= at && at < to);
