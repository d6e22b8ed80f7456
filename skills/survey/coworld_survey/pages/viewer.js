"use strict";
// Rows are arrays, laid out as in each game's scene/*.sql. All text goes in as textContent, never as markup.
const $ = (id) => document.getElementById(id);
const scene = JSON.parse($("scene").textContent);
const [width, height, ticksPerSecond, radius, topSpeed] = scene.board[0];
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#7f7f7f"];
const NAMED = { red: "#e03c31", blue: "#2f6fdf", green: "#1e9e4a", pink: "#f08cc0", orange: "#f08a1c", yellow: "#e8cf2a", purple: "#8b52d6", cyan: "#2cc7d8" };
const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

const seats = scene.seats.map(([slot, policy, role]) => ({ slot, policy, role, color: PALETTE[slot % 8], track: [], out: null }));
for (const [slot, color, out] of scene.actors) Object.assign(seats[slot], { color: NAMED[color] || color || seats[slot].color, name: color, out });
for (const [slot, ticks, xs, ys] of scene.tracks) seats[slot].track = ticks.map((at, n) => [at, xs[n], ys[n]]);

/** The index of the last row whose first item is at or before `at`; -1 if there is none. */
function lastAt(rows, at) {
  let low = 0, high = rows.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle][0] <= at) low = middle + 1; else high = middle;
  }
  return low - 1;
}

function placeOf(seat, at) {
  const index = lastAt(seat.track, at), now = seat.track[index], next = seat.track[index + 1];
  if (!now) return null;
  // Between snapshots a walker glides; a jump too far to have been walked is a teleport or a vent.
  const walked = next && Math.hypot(next[1] - now[1], next[2] - now[2]) <= topSpeed * (next[0] - now[0]);
  const part = walked ? (at - now[0]) / (next[0] - now[0]) : 0;
  return walked ? [now[1] + part * (next[1] - now[1]), now[2] + part * (next[2] - now[2])] : now.slice(1);
}

function element(parent, tag, text, className) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className: className || "" }));
}

function swatch(parent, seat) {
  if (seat) element(parent, "i", "", "swatch").style.background = seat.color;
}

for (const seat of seats) {
  seat.row = element($("seats"), "div", "");
  swatch(seat.row, seat);
  seat.row.append(`${seat.slot} ${seat.policy} `);
  element(seat.row, "small", [seat.name, seat.role].filter(Boolean).join(", "));
}
const lines = scene.events.map(([at, slot, major, text]) => {
  const line = element($("timeline"), "button", "", major ? "major" : "");
  element(line, "small", at);
  const words = element(line, "span", "");
  swatch(words, seats[slot]);
  words.append(text);
  line.onclick = () => seek(at);
  return line;
});

function sized(canvas, w, h) {
  const ratio = window.devicePixelRatio || 1, pen = canvas.getContext("2d");
  Object.assign(canvas, { width: w * ratio, height: h * ratio });
  pen.scale(ratio, ratio);
  return pen;
}

function drawMap(at) {
  const room = $("map").parentElement.clientWidth - 28;
  const zoom = Math.min(room / width, Math.max(320, innerHeight * 0.66) / height), pen = sized($("map"), width * zoom, height * zoom);
  Object.assign($("map").style, { width: `${width * zoom}px`, height: `${height * zoom}px` });
  const box = (color, x, y, w, h, grow = 0) => {
    pen.fillStyle = color;
    pen.fillRect(x * zoom - grow, y * zoom - grow, w * zoom + 2 * grow, h * zoom + 2 * grow);
  };
  const label = (text, x, y, color, size) => {
    Object.assign(pen, { fillStyle: color, font: `600 ${size}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, x, y);
  };
  const [wash, line, card, soft] = ["--wash", "--line", "--card", "--soft"].map(css);
  const tones = { ...NAMED, good: css("--good"), bad: css("--bad"), both: "#8b52d6", none: soft };
  box(wash, 0, 0, width, height);
  for (const [x, y, w, h] of scene.areas) { box(line, x, y, w, h, 1); box(card, x, y, w, h); }
  for (const [x, y, w, h, strong] of scene.blocks) box(strong ? `color-mix(in srgb, ${soft} 55%, ${wash})` : `color-mix(in srgb, ${soft} 22%, ${wash})`, x, y, w, h);
  if (zoom > 0.45) for (const [x, y, w, , name] of scene.areas) label(name, (x + w / 2) * zoom, y * zoom + 9, soft, 10);
  for (const [from, x, y, tone, slot] of scene.cells) {
    if (from > at) break;
    if (slot === null) box(tones[tone], x, y, 1, 1, zoom * 0.35);
    else box(`color-mix(in srgb, ${seats[slot].color} 45%, ${card})`, x, y, 1, 1, -0.5);
  }
  const size = Math.max(5, radius * zoom);
  for (const [from, to, x, y, slot] of scene.marks) if (from <= at && at < to) label("✖", x * zoom, y * zoom, seats[slot].color, 2.4 * size);
  for (const seat of seats) {
    const place = placeOf(seat, at), out = seat.out !== null && seat.out <= at;
    seat.row.className = out ? "out" : "";
    if (!place) continue;
    const [x, y] = place.map((value) => value * zoom);
    pen.beginPath();
    pen.arc(x, y, size, 0, 7);
    Object.assign(pen, { globalAlpha: out ? 0.25 : 1, fillStyle: seat.color, strokeStyle: seat.role === "imposter" ? css("--ink") : card, lineWidth: 2 });
    pen.fill();
    pen.stroke();
    if (size >= 7) label(seat.slot, x, y + 0.5, "#fff", Math.min(18, size * 1.25));
    pen.globalAlpha = 1;
  }
}

function drawMarks() {
  const w = $("marks").clientWidth, pen = sized($("marks"), w, 16), x = (at) => (at / scene.ticks) * (w - 2);
  pen.fillStyle = css("--line");
  for (const [from, to] of scene.pauses) pen.fillRect(x(from), 4, x(to) - x(from), 12);
  for (const [at, slot, major] of scene.events) {
    pen.fillStyle = seats[slot] ? seats[slot].color : css("--soft");
    if (major) pen.fillRect(x(at), 0, 2, 16);
  }
}

let tick = 0, playing = false, shown = null;
function show(at) {
  tick = Math.max(0, Math.min(scene.ticks, at));
  $("scrubber").value = tick;
  const pause = scene.pauses.find(([from, to]) => from <= tick && tick < to);
  $("clock").textContent = `${pause ? pause[2] + " · " : ""}tick ${Math.floor(tick)} of ${scene.ticks}`;
  drawMap(tick);
  const current = lastAt(scene.events, tick);
  if (current === shown) return;
  shown = current;
  lines.forEach((line, n) => { line.classList.toggle("now", n === current); line.classList.toggle("later", n > current); });
  $("timeline").scrollTop = current < 0 ? 0 : lines[current].offsetTop - $("timeline").clientHeight / 2;
}

function seek(at) {
  show(at);
  history.replaceState(null, "", `#tick=${Math.floor(tick)}`);
}

let frame = 0;
function play(on) {
  playing = on;
  $("play").textContent = on ? "Pause" : "Play";
  cancelAnimationFrame(frame);
  if (!on) return seek(tick);
  if (tick >= scene.ticks) tick = 0;
  let before = null;
  frame = requestAnimationFrame(function step(now) {
    show(tick + ((now - (before ?? now)) / 1000) * ticksPerSecond * $("speed").value);
    before = now;
    if (tick >= scene.ticks) play(false); else frame = requestAnimationFrame(step);
  });
}

const fromAddress = () => show(Number((/tick=(\d+)/.exec(location.hash) || [0, 0])[1]));
const redraw = () => { drawMarks(); show(tick); };
$("play").onclick = () => play(!playing);
$("scrubber").oninput = () => show(Number($("scrubber").value));
$("scrubber").onchange = () => seek(tick);
addEventListener("hashchange", fromAddress);
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) seek(Math.floor(tick) + step * (event.shiftKey ? ticksPerSecond : 1));
  else if (event.key === " " && event.target.tagName !== "BUTTON") play(!playing);
  else return;
  event.preventDefault();
});
drawMarks();
fromAddress();
