"use strict";
// The panels arrive as HTML that the server has already escaped.
const age = document.getElementById("age"), panels = document.getElementById("panels");
let last = null, heardAt = Date.now();
const ago = () => {
  const seconds = Math.round((Date.now() - heardAt) / 1000);
  return seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
};

function show(html) {
  // A table that was scrolled sideways is found again by its section's heading and its place there.
  const places = () => [...panels.querySelectorAll("section")].flatMap(section =>
    [...section.querySelectorAll("div")]
      .filter(box => ["auto", "scroll"].includes(getComputedStyle(box).overflowX))
      .map((box, index) => [`${section.querySelector("h2")?.textContent} ${index}`, box]));
  const scrolled = new Map(places().map(([place, box]) => [place, box.scrollLeft]));
  panels.innerHTML = last = html;
  for (const [place, box] of places()) box.scrollLeft = scrolled.get(place) ?? 0;
}

async function poll() {
  try {
    const state = await (await fetch("/state")).json();
    if (state.panels !== last) show(state.panels);
    heardAt = Date.now() - 1000 * state.age;
    age.classList.toggle("stale", state.stale);
    if (state.finished) return void (age.textContent = "Finished: every game is in.");
    age.textContent = state.stale
      ? `The platform is not answering, so this is ${ago()} old. Still trying. ${state.problem}`
      : `Live survey, updated ${ago()} ago`;
  } catch {
    age.classList.add("stale");
    age.textContent = `The dashboard command has stopped, so this is ${ago()} old.`;
  }
  setTimeout(poll, 1000);
}
poll();
