// One machine's probability. Only what is in view is drawn, thinned to its peaks, so that zooming stays quick.
const DRAWN_POINTS = 2000, PRINTED_WIDTH = 680;
const courses = data.courses.map((course) => ({ ...course, places: unpacked(course.places) }));
const view = { course: courses[byId("machine")?.value ?? 0], range: null };

function peaksInView([from, to]) {
  const { places, probability } = view.course;
  const gaps = view.course.gaps.filter(([start, end]) => end - start > (to - from) / DRAWN_POINTS).map(([start]) => start);
  const first = Math.max(places.findIndex((place) => place >= from) - 1, 0);
  const last = Math.min(places.findLastIndex((place) => place <= to) + 2, places.length);
  const size = Math.ceil((last - first) / DRAWN_POINTS), line = { x: [], y: [] };
  for (let start = first; start < last; start += size) {
    let peak = start;
    for (let i = start; i < Math.min(start + size, last); i++) {
      if ((probability[i] ?? -1) > (probability[peak] ?? -1)) peak = i;
    }
    while (gaps[0] <= places[peak]) {
      line.x.push(onAxis(gaps.shift()));
      line.y.push(null);
    }
    line.x.push(onAxis(places[peak]));
    line.y.push(probability[peak]);
  }
  return line;
}

function spans(name, list, [bottom, top], colour, opacity) {
  const x = list.flatMap(([start, end]) => [...[start, start, end, end, start].map(onAxis), null]);
  const y = list.flatMap(() => [bottom, top, top, bottom, bottom, null]);
  return { name, x, y, opacity, mode: "lines", fill: "toself", fillcolor: colour, line: { color: colour, width: 1 }, hoverinfo: "skip" };
}

// Their times are written on the plant's clock, with its offset after the seconds.
function updates(name, replaced, dash) {
  const times = data.updates.filter((update) => update.replaced === replaced).map((update) => update.time.slice(0, 19));
  const x = times.flatMap((time) => [time, time, null]), y = times.flatMap(() => [0, 1.1, null]);
  return { name, x, y, mode: "lines", line: { color: "#4a7d4a", width: 1.5, dash }, hoverinfo: "skip" };
}

function show(range, course = view.course) {
  view.course = course;
  view.range = range ?? view.course.whole;
  const ends = view.range.map(onAxis), own = data.alerts.filter((alert) => alert.machine === course.machine);
  const threshold = data.threshold === null ? [] : [data.threshold, data.threshold];
  const lines = [
    spans("no data", course.gaps, [0, 1], GREY, 0.25),
    spans("flagged", course.flagged, [0, 1], AMBER, 0.35),
    spans("true fault", course.faulty, [1.05, 1.09], "#1c2330", 1),
    spans("alert", own.map((alert) => alert.span), [1, 1.04], RED, 1),
    updates("update", true, "solid"),
    updates("update refused", false, "dot"),
    { name: "threshold", x: ends, y: threshold, mode: "lines", line: { color: GREY, width: 1, dash: "dash" }, hoverinfo: "skip" },
    { name: "probability", ...peaksInView(view.range), mode: data.hasTimes ? "lines" : "markers", line: { color: BLUE, width: 1 }, marker: { size: 3 } },
  ];
  const layout = {
    ...LAYOUT,
    height: 260,
    margin: { l: 36, r: 10, t: 24, b: 40 },
    showlegend: true,
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    xaxis: { type: data.hasTimes ? "date" : "linear", range: ends },
    yaxis: { range: [0, 1.1], fixedrange: true },
  };
  Plotly.react("timeline", lines.filter((line) => line.y.length), layout, { ...CONFIG, responsive: true, doubleClick: "autosize" });
  const said = (end) => (data.hasTimes ? end.slice(0, 16).replace("T", " ") : Math.round(end));
  byId("shown-range").value = ends.map(said).join(" to ");
  if (byId("machine")) byId("machine").value = courses.indexOf(course);
  document.body.style.setProperty("--print-zoom", Math.min(PRINTED_WIDTH / byId("timeline").clientWidth, 1));
  document.dispatchEvent(new Event("viewchange"));
}

function showAlert(alert) {
  const course = courses.find((one) => one.machine === alert.machine);
  if (!course) return;
  const [start, end] = alert.span, step = course.places[1] - course.places[0] || 0;
  const margin = Math.max(5 * (end - start), 100 * step);
  view.course = course;
  const [first, last] = view.course.whole;
  show([Math.min(Math.max(start - margin, first), start), Math.min(end + margin, last)]);
}

// Each gives the new middle and length, in lengths of the present view.
const MOVES = { "Zoom in": [0, 0.5], "Zoom out": [0, 2], Earlier: [-0.5, 1], Later: [0.5, 1], "Show all": [0, Infinity] };

function move([shift, factor]) {
  const [from, to] = view.range, [first, last] = view.course.whole;
  const half = Math.min(Math.max((to - from) * factor, 1), last - first) / 2;
  const middle = Math.min(Math.max((from + to) / 2 + shift * (to - from), first + half), last - half);
  show([middle - half, middle + half]);
}

function fromAxis(end) {
  if (!data.hasTimes) return end;
  const [day, time = "00:00"] = end.split(/[ T]/); // plotly leaves out what is zero
  return Date.parse(`${day}T${time.includes(":") ? time : `${time}:00`}Z`) / 1000;
}

// The alert whose bar lies under a click, give or take a few pixels.
function alertAt({ clientX, clientY }) {
  const box = byId("timeline").querySelector(".nsewdrag").getBoundingClientRect(), [from, to] = view.range;
  const height = (1.1 * (box.bottom - clientY)) / box.height, perPixel = (to - from) / box.width;
  const place = from + (clientX - box.left) * perPixel;
  const distance = ({ span }) => Math.max(span[0] - place, place - span[1], 0) / perPixel;
  const near = data.alerts.filter((alert) => alert.machine === view.course.machine && distance(alert) < 5);
  return Math.abs(height - 1.02) < 0.05 ? near.sort((a, b) => distance(a) - distance(b))[0] : undefined;
}

if (view.course) {
  show();
  byId("timeline").on("plotly_relayout", (change) => {
    if (change["xaxis.autorange"]) show();
    else if (Object.keys(change).some((name) => name.startsWith("xaxis.range"))) {
      show(byId("timeline").layout.xaxis.range.map(fromAxis));
    }
  });
  for (const button of document.querySelectorAll("[data-move]")) {
    button.addEventListener("click", () => move(MOVES[button.dataset.move]));
  }
  byId("machine")?.addEventListener("change", (event) => show(null, courses[event.target.value]));
}
