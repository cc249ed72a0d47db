// Marks are kept by the browser, under each alert's id, so a later report of the same alert shows them too.
const storageKey = (entry) => `puad ${data.plant} ${alertOf(entry).key}`;
const fieldsOf = (entry) => [entry.querySelector("select"), entry.querySelector("input")];

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    byId("kept").textContent = "This browser cannot keep the marks, so download them before you leave.";
  }
}

function reflect(entry) {
  const [mark, remark] = fieldsOf(entry);
  entry.dataset.mark = mark.value;
  entry.querySelector(".remark").textContent = remark.value;
}

function keep(entry) {
  const values = fieldsOf(entry).map((field) => field.value), key = storageKey(entry);
  withStorage((storage) => (values.some(Boolean) ? storage.setItem(key, JSON.stringify(values)) : storage.removeItem(key)));
  reflect(entry);
  count();
}

// As in puad's own files, an apostrophe guards text that a spreadsheet would run as a formula.
const csvCell = (text) => `"${text.replace(/^'*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;

function download() {
  const lines = entries.map((entry) => {
    const [mark, remark] = fieldsOf(entry).map((field) => field.value);
    return mark || remark ? `${alertOf(entry).csv},${mark},${csvCell(remark)}\n` : "";
  });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", data.header, ...lines], { type: "text/csv" })); // a BOM, for Excel
  link.download = "marks.csv";
  link.click();
}

for (const entry of entries) {
  const [mark, remark] = fieldsOf(entry);
  [mark.value, remark.value] = withStorage((storage) => JSON.parse(storage.getItem(storageKey(entry)))) ?? ["", ""];
  reflect(entry);
  entry.addEventListener("input", () => keep(entry));
}
if (entries.length) {
  byId("download").addEventListener("click", download);
  filter();
}
