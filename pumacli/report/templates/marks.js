// Marks are kept by the browser, under each alert's id, so a later report of the same alert shows them too.
const entries = [...document.querySelectorAll("[data-alert]")];
const alertOf = (entry) => data.alerts[entry.dataset.alert];
const storageKey = (entry) => `puad ${data.plant} ${alertOf(entry).key}`;
// The mark is a list to choose from, or a group of radio buttons.
const fieldsOf = (entry) => [entry.elements?.mark ?? entry.querySelector("select"), entry.querySelector("[name=remark]")];
const valuesOf = (entry) => fieldsOf(entry).map((field) => field.value);

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    byId("kept").textContent = "This browser cannot keep the marks, so download them before you leave.";
  }
}

function reflect(entry) {
  [entry.dataset.mark, entry.querySelector(".remark").textContent] = valuesOf(entry);
}

function keep(entry) {
  const values = valuesOf(entry), key = storageKey(entry);
  withStorage((storage) => (values.some(Boolean) ? storage.setItem(key, JSON.stringify(values)) : storage.removeItem(key)));
  reflect(entry);
  document.dispatchEvent(new Event("markchange"));
}

// As in puad's own files, an apostrophe guards text that a spreadsheet would run as a formula.
const csvCell = (text) => `"${text.replace(/^'*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;

function download(wanted, name) {
  const lines = wanted.map((entry) => {
    const [mark, remark] = valuesOf(entry);
    return `${alertOf(entry).csv},${mark},${csvCell(remark)}\n`;
  });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", data.header, ...lines], { type: "text/csv" })); // a BOM, for Excel
  link.download = name;
  link.click();
}

for (const entry of entries) {
  const [mark, remark] = fieldsOf(entry);
  [mark.value, remark.value] = withStorage((storage) => JSON.parse(storage.getItem(storageKey(entry)))) ?? ["", ""];
  reflect(entry);
  entry.addEventListener("input", () => keep(entry));
}
