// What the plots share, and the small ones: an alert's sensors, and the curves.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const BLUE = "#1f5fa8", AMBER = "#f0b429", RED = "#c9302c", GREY = "#777777", BAND = "rgba(90, 150, 90, 0.22)";
const CONFIG = { displayModeBar: false, showTips: false };
const LAYOUT = { font: { size: 11, family: "system-ui, sans-serif" }, showlegend: false, hovermode: "x unified" };

function unpacked(steps) {
  let place = 0;
  return steps.map((step) => (place += step));
}

// plotly takes a text as it stands, but would move a number into the browser's zone.
const onAxis = (place) => (data.hasTimes ? new Date(place * 1000).toISOString().slice(0, 23) : place);

function addFigure(parent, name, caption) {
  const [figure, title, bold, plot] = ["figure", "figcaption", "b", "div"].map((tag) => document.createElement(tag));
  bold.textContent = name;
  title.append(bold, caption && `: ${caption}`);
  figure.append(title, plot);
  parent.append(figure);
  return plot;
}

// A filled area would be drawn across the gaps, so each unbroken stretch is a shape of its own.
function band(x, trace) {
  const outline = { x: [], y: [] };
  let stretch = [];
  for (const [i, expected] of [...trace.expected, null].entries()) {
    if (expected !== null) {
      stretch.push(i);
      continue;
    }
    const back = [...stretch].reverse();
    outline.x.push(...[...stretch, ...back].map((row) => x[row]), null);
    const lowest = (row) => Math.max(trace.expected[row] - trace.tolerance[row], trace.is_range ? 0 : -Infinity);
    outline.y.push(...stretch.map((row) => trace.expected[row] + trace.tolerance[row]), ...back.map(lowest), null);
    stretch = [];
  }
  return { ...outline, mode: "lines", fill: "toself", fillcolor: BAND, line: { width: 0 }, hoverinfo: "skip" };
}

function drawTraces(parent, alert) {
  const [x0, x1] = alert.span.map(onAxis);
  const shade = { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, fillcolor: RED, opacity: 0.12, line: { width: 0 } };
  const width = Math.min(Math.floor(parent.clientWidth / Math.min(alert.traces.length, 3)) - 20, 660);
  for (const trace of alert.traces) {
    const x = unpacked(trace.places).map(onAxis);
    const lines = [
      band(x, trace),
      { x, y: trace.expected, name: "expected", mode: "lines", line: { color: "#4a7d4a", width: 1, dash: "dot" } },
      { x, y: trace.values, name: "read", mode: "lines+markers", line: { color: BLUE, width: 1.3 }, marker: { size: 2.5 } },
    ];
    if (trace.quoted) {
      const [place, read, expected, from] = trace.quoted, y = [read, expected];
      const marker = { symbol: ["circle-open", "line-ew-open"], size: 11, line: { width: 2 } };
      lines.push({ x: [place, place].map(onAxis), y, name: "quoted", mode: "lines+markers", line: { color: RED, width: 1 }, marker, hoverinfo: "skip" });
      for (const level of from < place ? y : []) {
        lines.push({ x: [from, place].map(onAxis), y: [level, level], name: "average", mode: "lines", line: { color: RED, width: 1 }, hoverinfo: "skip" });
      }
    }
    const size = { width: Math.min(Math.max(width, 360), parent.clientWidth), height: 190, margin: { l: 50, r: 10, t: 6, b: 36 } };
    const axes = { xaxis: { type: "date", nticks: size.width < 420 ? 4 : 6, tickangle: 0 }, yaxis: { zeroline: false, exponentformat: "none" } };
    Plotly.newPlot(addFigure(parent, trace.sensor, trace.caption), lines, { ...LAYOUT, ...size, ...axes, shapes: [shade] }, CONFIG);
  }
}

for (const curve of data.curves) {
  const axis = (text) => ({ title: { text }, range: [-0.02, 1.02], zeroline: false });
  const lines = [
    { x: [0, 1], y: curve.ends, name: curve.reference, mode: "lines", line: { color: GREY, width: 1, dash: "dash" } },
    { x: curve.x, y: curve.y, name: "model", line: { color: BLUE, shape: curve.shape } },
  ];
  const layout = { width: 330, height: 290, margin: { l: 50, r: 10, t: 6, b: 40 }, hovermode: "closest" };
  const plot = addFigure(byId("curves"), curve.title, `dashed is ${curve.reference}`);
  Plotly.newPlot(plot, lines, { ...LAYOUT, ...layout, xaxis: axis(curve.x_title), yaxis: axis(curve.y_title) }, CONFIG);
}
