// The tick that is shown, and every way of changing it.
const SPEEDS = [4, 16, 1];
let tick = 0;
let speed = SPEEDS[0];
let playing = false;
let frame = 0;

/** Several lines of the timeline can share a tick, so `line` says which was asked for. */
function show(at, line) {
  tick = Math.max(0, Math.min(scene.ticks, at));
  $("scrubber").value = tick;
  showLine(line ?? lastAt(scene.events, tick));
  showState(tick);
  if ($("map")) drawMap(tick, events[currentLine]);
}

function seek(at, line) {
  show(at, line);
  history.replaceState(null, "", `#tick=${Math.floor(tick)}`);
}

const seekLine = (line) => seek(events[line].at, line);

function play(on) {
  playing = on;
  $("play").textContent = on ? "Pause" : "Play";
  cancelAnimationFrame(frame);
  if (!on) return seek(tick);
  if (tick >= scene.ticks) tick = 0;
  let before = null;
  frame = requestAnimationFrame(function step(now) {
    show(tick + ((now - (before ?? now)) / 1000) * ticksPerSecond * speed);
    before = now;
    if (tick >= scene.ticks) play(false);
    else frame = requestAnimationFrame(step);
  });
}

function setSpeed(times) {
  speed = times;
  $("speed").textContent = `${speed}×`;
}

function tickInAddress() {
  const typed = /tick=(\d+)/.exec(location.hash);
  return typed ? Number(typed[1]) : (scene.moment ?? openingTick);
}

function layOut() {
  if ($("map")) {
    fitMap();
    drawLegend();
  }
  drawMarks();
}

function redraw() {
  layOut();
  show(tick, currentLine);
}

/** Space plays wherever the focus is; Enter presses a button. A key with Alt, Ctrl or Command is the browser's. */
function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction && event.key !== " ") return;
  event.preventDefault();
  if (direction) seek(Math.floor(tick) + direction * (event.shiftKey ? Math.ceil(ticksPerSecond) : 1));
  else if (!event.repeat) play(!playing);
}

timelineRows.forEach((row, line) => row.addEventListener("click", () => seekLine(line)));
$("play").addEventListener("click", () => play(!playing));
$("speed").addEventListener("click", () => setSpeed(SPEEDS[(SPEEDS.indexOf(speed) + 1) % SPEEDS.length]));
$("moment")?.addEventListener("click", () => seek(scene.moment));
$("scrubber").addEventListener("input", () => show(Number($("scrubber").value)));
$("scrubber").addEventListener("change", () => seek(tick));
$("marks").addEventListener("click", ({ offsetX }) => {
  const line = markNear(offsetX);
  if (line < 0) seek(tickAtMark(offsetX));
  else seekLine(line);
});
$("marks").addEventListener("pointermove", ({ offsetX }) => {
  $("marks").title = events[markNear(offsetX)]?.text ?? "";
});
addEventListener("keydown", onKey);
addEventListener("keyup", (event) => event.key === " " && event.preventDefault()); // Firefox presses a button on this
addEventListener("hashchange", () => show(tickInAddress()));
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

setSpeed(speed);
layOut();
show(tickInAddress());
