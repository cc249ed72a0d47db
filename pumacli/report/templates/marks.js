// The browser keeps each mark with its line of the download, under the asset and the alert's id. So a later report of
// the same alert shows it, and a download has the marks of all the asset's reports.
const entries = [...document.querySelectorAll("[data-alert]")];
const alertOf = (entry) => data.alerts[entry.dataset.alert];
const PREFIX = `puad ${data.asset} ${data.header}`;
// The mark is a list to choose from, or a group of radio buttons.
const fieldsOf = (entry) => [entry.elements?.mark ?? entry.querySelector("select"), entry.querySelector("[name=remark]")];
const valuesOf = (entry) => fieldsOf(entry).map((field) => field.value);
const unkept = new Map(); // in place of a storage that refuses

function withStorage(use, otherwise) {
  try {
    return use(localStorage);
  } catch {
    byId("kept").textContent = "This browser cannot keep the marks, so download them before you leave.";
    return otherwise();
  }
}

function keptMarks() {
  const stored = withStorage(Object.entries, () => []).filter(([key]) => key.startsWith(PREFIX));
  return new Map([...stored, ...unkept].map(([key, text]) => [key, JSON.parse(text)]).filter(([, mark]) => mark));
}

function keep(entry, evenIfBlank = false) {
  const values = valuesOf(entry), key = PREFIX + alertOf(entry).key;
  const text = JSON.stringify(evenIfBlank || values.some(Boolean) ? [...values, alertOf(entry).csv] : null);
  withStorage((storage) => storage.setItem(key, text), () => unkept.set(key, text));
}

function reflect() {
  for (const entry of entries) [entry.dataset.mark, entry.querySelector(".remark").textContent] = valuesOf(entry);
  document.dispatchEvent(new Event("markchange"));
}

function restore() {
  const kept = keptMarks();
  for (const entry of entries) {
    const [mark, remark] = fieldsOf(entry);
    [mark.value, remark.value] = kept.get(PREFIX + alertOf(entry).key) ?? ["", ""];
  }
  reflect();
}

// As in puad's own files, an apostrophe guards text that a spreadsheet would run as a formula.
const csvCell = (text) => `"${text.replace(/^'*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;

function download(name) {
  const lines = [...keptMarks().values()].map(([mark, remark, csv]) => `${csv},${mark},${csvCell(remark)}\n`).sort();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", data.header, ...lines], { type: "text/csv" })); // a BOM, for Excel
  link.download = name;
  link.click();
}

for (const entry of entries) {
  entry.addEventListener("input", () => {
    keep(entry);
    reflect();
  });
}
if (entries.length) {
  restore();
  window.addEventListener("storage", restore);
}
