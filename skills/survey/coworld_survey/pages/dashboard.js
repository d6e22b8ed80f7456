"use strict";
// The panels, and any problem, arrive as HTML that the server has already escaped.
const age = document.getElementById("age"), panels = document.getElementById("panels");
let last = null, heardAt = Date.now();
const ago = () => {
  const seconds = Math.round((Date.now() - heardAt) / 1000);
  return seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
};

// An update keeps what the reader has opened, and how far each table is scrolled.
function update(html) {
  const keyed = selector => {
    const seen = new Map();
    return new Map([...panels.querySelectorAll(selector)].map(element => {
      const section = element.closest("section")?.querySelector("h2")?.textContent;
      seen.set(section, (seen.get(section) ?? 0) + 1);
      return [`${section} ${seen.get(section)}`, element];
    }));
  };
  const scrolled = new Map([...keyed(".scroll")].map(([key, element]) => [key, element.scrollLeft]));
  const opened = keyed("details");
  panels.innerHTML = html;
  for (const [key, element] of keyed("details")) element.open = opened.get(key)?.open ?? element.open;
  for (const [key, element] of keyed(".scroll")) element.scrollLeft = scrolled.get(key) ?? 0;
}

async function poll() {
  try {
    const state = await (await fetch("/state")).json();
    if (state.panels !== last) update(state.panels);
    last = state.panels;
    heardAt = Date.now() - 1000 * state.age;
    age.classList.toggle("stale", state.stale);
    age.classList.toggle("attention", state.needs_attention);
    if (state.finished) return void (age.textContent = state.status);
    if (state.stale) {
      age.textContent = `This is ${ago()} old. Still trying. `;
      age.insertAdjacentHTML("beforeend", state.problem_html);
    } else {
      age.textContent = state.needs_attention ? state.status : `${state.status}, updated ${ago()} ago`;
    }
  } catch {
    age.classList.add("stale");
    age.textContent = `The dashboard command has stopped, so this is ${ago()} old.`;
  }
  setTimeout(poll, 1000);
}
poll();
