// The map. What never changes is drawn once for each size and theme, and the rest on top of it at each tick.
const SMALLEST_PLAYER = 7; // pixels of radius that still hold a seat's number
const FLOOR_MARGIN = 5; // map units of floor on either side of where a player's centre has been
const isTiled = !scene.areas.length && !scene.blocks.length; // with no rooms or walls, only its tiles show a board
const ground = document.createElement("canvas");
let zoom = 1;
let tone = {};
let placedLabels = [];

const playerSize = () => Math.max(SMALLEST_PLAYER, radius * zoom);

function fitMap() {
  const map = $("map");
  tone = tones();
  zoom = Math.min($("scrubber").clientWidth / width, parseFloat(getComputedStyle(map).maxHeight) / height);
  Object.assign(map.style, { width: `${width * zoom}px`, height: `${height * zoom}px` });
  const pen = penFor(ground, width * zoom, height * zoom);
  drawGround(pen);
  placedLabels = placeLabels(pen);
}

function fillBox(pen, colour, [x, y, w, h], grow = 0) {
  pen.fillStyle = colour;
  pen.fillRect(x * zoom - grow, y * zoom - grow, w * zoom + 2 * grow, h * zoom + 2 * grow);
}

function drawGrid(pen) {
  const steps = (length) => Array.from({ length: length - 1 }, (_, n) => (n + 1) * zoom);
  lines(pen, steps(width).map((x) => [x, 0, x, height * zoom]), tone.wall, 0.5);
  lines(pen, steps(height).map((y) => [0, y, width * zoom, y]), tone.wall, 0.5);
}

function drawGround(pen) {
  const strips = scene.floor[0]?.[1] ?? [];
  fillBox(pen, scene.areas.length ? tone.void : tone.floor, [0, 0, width, height]);
  if (isTiled) drawGrid(pen);
  // Corridors go over the rooms' walls, so that a wall opens wherever somebody has walked through.
  for (const area of scene.areas) fillBox(pen, tone.wall, area, 1.5);
  for (const strip of strips) fillBox(pen, tone.corridor, strip, FLOOR_MARGIN * zoom);
  for (const area of scene.areas) fillBox(pen, tone.floor, area);
  for (const [x, y, w, h, shape, name] of scene.blocks) {
    SHAPES[shape](pen, (x + w / 2) * zoom, (y + h / 2) * zoom, (Math.min(w, h) * zoom) / 2 + 0.2, tone[name]);
  }
}

/** A name in a box that lies within the map: on one line if it fits in `room`, or else a word to a line. */
function labelAt(pen, name, x, top, room) {
  const size = width * zoom < 520 ? 9 : 11;
  pen.font = font(size);
  const rows = pen.measureText(name).width <= room ? [name] : name.split(" ");
  const w = Math.max(...rows.map((row) => pen.measureText(row).width));
  const h = rows.length * size;
  const left = Math.max(1, Math.min(width * zoom - w - 1, x - w / 2));
  return { rows, size, left, top: Math.max(1, Math.min(height * zoom - h - 1, top)), w, h };
}

const pointLabel = (pen, [x, y, name]) => labelAt(pen, name, x * zoom, y * zoom + pointReach(), Infinity);
const pointReach = () => Math.max(6, 0.85 * zoom + 2);
const overlap = (a, b) => a.left < b.left + b.w + 2 && b.left < a.left + a.w + 2 && a.top < b.top + b.h && b.top < a.top + a.h;

/** Every room is named, lower down if need be. A point goes without its name where that would cover another. */
function placeLabels(pen) {
  const placed = [];
  const isFree = (label) => !placed.some((other) => overlap(label, other));
  for (const [x, y, w, , name] of scene.areas) {
    const choices = [3, 12, 21, 30].map((drop) => labelAt(pen, name, (x + w / 2) * zoom, y * zoom + drop, w * zoom));
    placed.push(choices.find(isFree) ?? choices[0]);
  }
  for (const point of scene.labels) {
    const label = pointLabel(pen, point);
    if (isFree(label)) placed.push(label);
  }
  return placed;
}

function drawLabel(pen, { rows, size, left, top, w }, colour, haloWidth = 3) {
  Object.assign(pen, { font: font(size), fillStyle: colour, strokeStyle: tone.floor, lineWidth: haloWidth });
  for (const draw of ["strokeText", "fillText"]) {
    rows.forEach((row, n) => pen[draw](row, left + w / 2, top + (n + 0.5) * size));
  }
}

function drawCells(pen, at) {
  for (const [from, x, y, name, slot] of scene.cells) {
    if (from > at) break;
    if (slot === null) fillBox(pen, tone[name], [x, y, 1, 1], zoom * 0.35);
    else fillBox(pen, `color-mix(in srgb, ${seats[slot].colour} 45%, ${tone.floor})`, [x, y, 1, 1], -0.5);
  }
}

function drawPlayer(pen, seat, at, size) {
  const place = placeOf(seat, at);
  if (!place) return;
  const [x, y] = place.map((value) => value * zoom);
  pen.globalAlpha = isOut(seat, at) ? FAINT : 1;
  circle(pen, x, y, size + 1, tone.floor);
  circle(pen, x, y, size, seat.colour);
  if (seat.outlined) SHAPES.outline(pen, x, y, size);
  pen.font = font(Math.min(18, size * (seat.slot < 10 ? 1.45 : 1.15)));
  pen.fillStyle = isOut(seat, at) ? tone.ink : inkOn(pen, seat.colour);
  pen.fillText(seat.slot, x, y + 0.5);
  pen.globalAlpha = 1;
  if (spellsOf(seat, at).some((spell) => spell.ringed)) SHAPES.ring(pen, x, y, size);
  if (seat.ours && marksOurs) SHAPES.pointer(pen, x, y - size - 7, 6);
}

/** Frames the place that a line of the timeline speaks of, and names it. */
function drawPlaceOf(pen, { x, y }) {
  SHAPES.frame(pen, x * zoom, y * zoom, Math.max(playerSize() + 3, zoom / 2));
  const point = scene.labels.find((label) => label[0] === x && label[1] === y);
  if (point) drawLabel(pen, pointLabel(pen, point), tone.ink, 5);
}

function drawMap(at, event) {
  const pen = penFor($("map"), width * zoom, height * zoom);
  const size = playerSize();
  pen.drawImage(ground, 0, 0, width * zoom, height * zoom);
  drawCells(pen, at);
  for (const label of placedLabels) drawLabel(pen, label, tone.soft);
  for (const [from, to, x, y, slot] of scene.marks) {
    if (from <= at && at < to) SHAPES.cross(pen, x * zoom, y * zoom, size, seats[slot].colour);
  }
  // In a crowd the living are above the ghosts, and ours above both.
  const layer = (seat) => 2 * seat.ours + !isOut(seat, at);
  for (const seat of [...seats].sort((a, b) => layer(a) - layer(b))) drawPlayer(pen, seat, at, size);
  if (event && event.x !== null) drawPlaceOf(pen, event);
}
