// Sorting, filtering and opening. Each entry of a table is a tbody, so that its plots move along with it.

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
    entry.hidden = !(
      words.every((word) => text.includes(word)) &&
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

function toggle(entry) {
  const isOpen = entry.rows.length > 1, alert = alertOf(entry);
  entry.querySelector(".open").ariaExpanded = !isOpen;
  if (isOpen) {
    entry.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
    entry.deleteRow(1);
    return;
  }
  const cell = entry.insertRow().insertCell(), plots = document.createElement("div");
  cell.colSpan = entry.rows[0].cells.length;
  plots.className = "plots";
  cell.append(alert.traces.length ? plots : "This report has no readings for this alert.");
  if (alert.traces.length) drawTraces(plots, alert);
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
for (const entry of entries) {
  entry.querySelector(".open").addEventListener("click", () => {
    toggle(entry);
    // Moving the view would change which alerts are listed.
    if (entry.rows.length > 1 && !byId("only-range")?.checked) showAlert(alertOf(entry));
  });
}
if (entries.length) {
  for (const id of ["filter", "which", "only-machine", "only-range"]) byId(id)?.addEventListener("input", filter);
  document.addEventListener("viewchange", filter);
  document.addEventListener("markchange", count);
  byId("download").addEventListener("click", () => download(entries.filter((entry) => valuesOf(entry).some(Boolean)), "marks.csv"));
  filter();
  const highest = entries.reduce((a, b) => (Number(b.dataset.peak) > Number(a.dataset.peak) ? b : a));
  if (alertOf(highest).traces.length) toggle(highest);
}
