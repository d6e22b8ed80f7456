// How things look. The map and its legend both draw with these, so they agree in any theme.
const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** A colour for each tone that a scene may name, in the present theme. */
function tones() {
  const themed = ["good", "bad", "task", "wall", "station", "void", "corridor", "floor", "ink", "soft"].map((name) => [name, css(name)]);
  return Object.fromEntries([...NAMED, ...themed, ["both", NAMED.get("purple")], ["none", css("plain")]]);
}

/** A pen for a cleared canvas of this size in CSS pixels. */
function penFor(canvas, w, h) {
  const ratio = window.devicePixelRatio || 1;
  Object.assign(canvas, { width: Math.round(w * ratio), height: Math.round(h * ratio) });
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  return Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
}

const font = (size) => `600 ${size}px system-ui, sans-serif`;

/** Black or white, whichever has the greater WCAG contrast with a colour. */
function inkOn(pen, colour) {
  pen.fillStyle = colour; // which the pen gives back as #rrggbb
  const [r, g, b] = [1, 3, 5].map((n) => (parseInt(pen.fillStyle.slice(n, n + 2), 16) / 255) ** 2.2);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.18 ? "#000" : "#fff";
}

function circle(pen, x, y, r, colour, lineWidth) {
  pen.beginPath();
  pen.arc(x, y, r, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth });
  if (lineWidth) pen.stroke();
  else pen.fill();
}

function lines(pen, segments, colour, lineWidth) {
  pen.beginPath();
  for (const [x, y, toX, toY] of segments) {
    pen.moveTo(x, y);
    pen.lineTo(toX, toY);
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke();
}

const FAINT = 0.35;

/** Each is drawn about a centre, and reaches `r` from it. */
const SHAPES = {
  square(pen, x, y, r, colour) {
    Object.assign(pen, { fillStyle: colour }).fillRect(x - r, y - r, 2 * r, 2 * r);
  },
  grate(pen, x, y, r, colour) {
    const reach = Math.max(r, 3);
    lines(pen, [-0.75, 0, 0.75].map((bar) => [x - reach, y + bar * reach, x + reach, y + bar * reach]), colour, reach / 2.5);
  },
  cross(pen, x, y, r, colour) {
    const reach = 0.75 * r;
    lines(pen, [-reach, reach].map((lean) => [x - reach, y - lean, x + reach, y + lean]), colour, r / 2);
  },
  faint(pen, x, y, r, colour) {
    pen.globalAlpha = FAINT;
    circle(pen, x, y, r, colour);
    pen.globalAlpha = 1;
  },
  outline(pen, x, y, r) {
    circle(pen, x, y, r + 0.5, css("ink"), 2);
  },
  ring(pen, x, y, r) {
    pen.setLineDash([4, 2]);
    circle(pen, x, y, r + 4, css("bad"), 2.5);
    pen.setLineDash([]);
  },
  pointer(pen, x, y, r) {
    pen.fillStyle = css("ink");
    pen.fill(new Path2D(`M${x} ${y + r * 0.7} l${-r * 0.8} ${-r * 1.4} h${r * 1.6} z`));
  },
  frame(pen, x, y, r) {
    Object.assign(pen, { strokeStyle: css("ink"), lineWidth: 1.5 }).strokeRect(x - r, y - r, 2 * r, 2 * r);
  },
};
