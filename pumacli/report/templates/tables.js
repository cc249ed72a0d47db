// Sorting, filtering and opening. Each entry of a table is a tbody, so that its plots move along with it.
const OPEN_AT_FIRST = 3;
const entries = [...document.querySelectorAll("[data-alert]")];
const alertOf = (entry) => data.alerts[entry.dataset.alert];

function sortBy(heading) {
  const table = heading.closest("table"), rising = heading.ariaSort !== "ascending";
  const keyed = [...table.tBodies].map((entry) => {
    const cell = entry.rows[0].cells[heading.cellIndex];
    return [cell.dataset.order ? Number(cell.dataset.order) : cell.querySelector("select")?.value ?? cell.textContent, entry];
  });
  const order = new Intl.Collator(undefined, { numeric: true });
  keyed.sort(([a], [b]) => (rising ? 1 : -1) * (typeof a === "number" ? a - b : order.compare(a, b)));
  table.append(...keyed.map(([, entry]) => entry));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = rising ? "ascending" : "descending";
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/), wanted = byId("which").value;
  for (const entry of entries) {
    const { machine, span } = alertOf(entry), cells = entry.rows[0].querySelectorAll(".time, .text, .remark");
    const text = [...cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    const verdict = entry.querySelector(".verdict")?.textContent ?? ""; // "flagged" is not to find "unflagged"
    entry.hidden = !(
      words.every((word) => text.includes(word) || verdict.startsWith(word)) &&
      ["", entry.dataset.severity].includes(byId("severity")?.value ?? "") &&
      (wanted === "any" || wanted === (entry.dataset.mark ?? "")) &&
      (!byId("only-machine")?.checked || machine === view.course.machine) &&
      (!byId("only-range")?.checked || (span[1] > view.range[0] && span[0] < view.range[1]))
    );
  }
  count();
}

function count() {
  const shown = entries.filter((entry) => !entry.hidden), marked = entries.filter((entry) => entry.dataset.mark);
  byId("count").value = `${shown.length} of ${entries.length} shown, ${marked.length} marked`;
}

const plotOf = (entry) => data[entry.querySelector(".open").name][entry.querySelector(".open").value];

function toggle(entry) {
  const isOpen = entry.rows.length > 1, plot = plotOf(entry);
  entry.querySelector(".open").ariaExpanded = !isOpen;
  if (isOpen) {
    entry.querySelectorAll(".js-plotly-plot").forEach((drawn) => Plotly.purge(drawn));
    entry.deleteRow(1);
    return;
  }
  const cell = entry.insertRow().insertCell(), plots = document.createElement("div");
  cell.colSpan = entry.rows[0].cells.length;
  plots.className = "plots";
  cell.append(plot.traces.length ? plots : "This report has no readings of that time.");
  if (plot.traces.length) drawTraces(plots, plot);
}

function reveal(entry) {
  entry.hidden = false;
  if (entry.rows.length === 1) toggle(entry);
  entry.scrollIntoView({ block: "center" });
  entry.querySelector(".open").focus({ preventScroll: true });
}

// A notice may be read long after its alert has left the report.
function followLink() {
  const id = decodeURIComponent(location.hash.slice(1)), target = byId(id);
  byId("not-here").textContent = `This report does not reach to the alert ${id}. The asset's alerts.csv lists all that have ended.`;
  byId("not-here").hidden = !id || Boolean(target);
  if (!target?.matches("tbody")) return;
  showAlert(plotOf(target));
  reveal(target);
}

for (const button of document.querySelectorAll(".sort")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const button of document.querySelectorAll(".machine")) {
  button.addEventListener("click", () => {
    if (entries.length) byId("only-machine").checked = true;
    show(null, courses[button.value]);
  });
}
for (const button of document.querySelectorAll(".open")) {
  const entry = button.closest("tbody");
  button.addEventListener("click", () => {
    toggle(entry);
    // Moving the view would change which alerts are listed.
    if (entry.rows.length > 1 && !byId("only-range")?.checked) showAlert(plotOf(entry));
  });
}
for (const table of document.querySelectorAll(".opening")) {
  const notable = [...table.querySelectorAll("[data-notable]")].filter((entry) => plotOf(entry).traces.length);
  notable.slice(0, OPEN_AT_FIRST).forEach(toggle);
}
if (entries.length) {
  for (const id of ["filter", "severity", "which", "only-machine", "only-range"]) byId(id)?.addEventListener("input", filter);
  document.addEventListener("viewchange", filter);
  document.addEventListener("markchange", count);
  byId("timeline")?.addEventListener("click", (event) => {
    const alert = alertAt(event);
    if (alert) reveal(entries[data.alerts.indexOf(alert)]);
  });
  filter();
  const highest = entries.reduce((a, b) => (Number(b.dataset.peak) > Number(a.dataset.peak) ? b : a));
  if (alertOf(highest).traces.length) toggle(highest);
}
byId("download")?.addEventListener("click", download);
window.addEventListener("hashchange", followLink);
followLink();
