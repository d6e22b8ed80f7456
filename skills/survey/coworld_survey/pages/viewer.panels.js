// All that is around the map. Text goes in as textContent, never as markup.
function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function swatch(parent, seat) {
  if (seat) element(parent, "i", "", "swatch").style.background = seat.colour;
}

const figure = (value, digits = 0) => value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

function reading(counter, at) {
  const value = figure(valueOf(counter, at), counter.glides ? 2 : 0);
  return counter.total ? `${value} of ${counter.total}` : value;
}

// The score, and each seat's state. Ours come first.

const scores = counters.filter((counter) => counter.slot === null).map((counter) => (
  { counter, shown: element(element($("score"), "span", `${counter.label}: `), "b") }
));

/** Nothing where a seat's colour already names its team, or all are one team. */
function teamWords({ name, team }) {
  return !name && team !== null && seats.some((other) => other.team !== team) ? `team ${team}` : null;
}

const seatRows = [...seats].sort((a, b) => b.ours - a.ours).map((seat) => {
  const row = element($("seats"), "div", "", seat.ours ? "ours" : "");
  swatch(row, seat);
  row.append(`${seat.slot} ${seat.policy} `);
  element(row, "small", [seat.name, seat.role ?? teamWords(seat)].filter(Boolean).join(", "));
  return { seat, row, state: element(row, "small", "", "state") };
});

function spellWords(seat, at) {
  return spellsOf(seat, at).map(({ name, from, before }) => `${name} for ${figure(before + Math.floor(at) - from)} ticks`);
}

function showState(at) {
  for (const { counter, shown } of scores) shown.textContent = reading(counter, at);
  for (const { seat, row, state } of seatRows) {
    const counts = counters.filter(({ slot }) => slot === seat.slot).map((counter) => `${counter.label} ${reading(counter, at)}`);
    row.classList.toggle("out", isOut(seat, at));
    state.textContent = [...(isOut(seat, at) ? ["out"] : []), ...counts, ...spellWords(seat, at)].join(" · ");
  }
  const pause = scene.pauses.find(([from, to]) => from <= at && at < to);
  const outOf = scene.is_whole ? ` of ${scene.ticks}` : `, shown up to ${scene.ticks}`;
  $("clock").textContent = `${pause ? pause[2] + " · " : ""}tick ${Math.floor(at)}${outOf}`;
}

// The legend.

function drawLegend() {
  const entries = [...scene.legend];
  if (marksOurs) entries.unshift(["pointer", "ink", scene.policy]);
  if (events.some((event) => event.x !== null)) entries.push(["frame", "ink", "where the timeline's line happened"]);
  $("legend").replaceChildren();
  for (const [shape, name, words] of entries) {
    const entry = element($("legend"), "span");
    SHAPES[shape](penFor(element(entry, "canvas"), 22, 22), 11, 11, 5.5, tone[name]);
    entry.append(words);
  }
}

// The timeline.

const timelineRows = events.map((event) => {
  const row = element($("timeline"), "button", "", event.major ? "major" : "");
  element(row, "small", event.at);
  const words = element(row, "span");
  swatch(words, event.seat);
  words.append(event.text);
  return row;
});

let currentLine = null;
function showLine(current) {
  if (current === currentLine) return;
  currentLine = current;
  timelineRows.forEach((row, n) => {
    row.classList.toggle("now", n === current);
    row.classList.toggle("later", n > current);
  });
  // A line that can be seen stays put, since it may be under the pointer.
  const list = $("timeline");
  const top = timelineRows[current]?.offsetTop ?? 0;
  if (top < list.scrollTop - 20 || top > list.scrollTop + list.clientHeight - 10) list.scrollTop = top - list.clientHeight / 2;
}

// The marks above the scrubber: major events, pauses, and our seats' spells.

const THUMB = 8; // pixels by which the middle of the scrubber's thumb stops short of either end
const marksSpan = () => $("marks").clientWidth - 2 * THUMB;
const markX = (at) => THUMB + (at / Math.max(1, scene.ticks)) * marksSpan();
const tickAtMark = (x) => Math.round(((x - THUMB) / marksSpan()) * scene.ticks);

function drawMarks() {
  const pen = penFor($("marks"), $("marks").clientWidth, 24);
  const band = (colour, from, to, top, h) => Object.assign(pen, { fillStyle: colour }).fillRect(markX(from), top, markX(to) - markX(from), h);
  for (const [from, to] of scene.pauses) band(css("line"), from, to, 8, 16);
  for (const { slot, from, to, ringed } of spells) {
    if (ringed && seats[slot].ours) band(css("bad"), from, to, 20, 4);
  }
  for (const { at, seat, major } of events) {
    if (major) lines(pen, [[markX(at), 4, markX(at), 24]], seat?.colour ?? css("soft"), 2);
  }
}

/** The index of the major event whose mark is nearest to `x`, if a finger there could have meant it; else -1. */
function markNear(x) {
  const distances = events.map(({ at, major }) => (major ? Math.abs(markX(at) - x) : Infinity));
  const nearest = Math.min(...distances);
  return nearest <= 10 ? distances.indexOf(nearest) : -1;
}
