// A mark is the answer that the site has stored, or else one made in this browser. The browser keeps those with their
// lines of the download, under the asset's data. So a later report shows them, and a download has those of all reports.
const markable = [...document.querySelectorAll("[data-key]")];
const PREFIX = `puad ${data.dataId} ${data.header}`;
// The mark is a list to choose from, or a group of radio buttons.
const fieldsOf = (entry) => [entry.elements?.mark ?? entry.querySelector("select"), entry.querySelector("[name=remark]")];
const storedAs = (key) => JSON.stringify([data.marks[key].word, data.marks[key].remark]);
const unkept = new Map(); // in place of a storage that refuses
let overruled = 0;

function withStorage(use, otherwise) {
  try {
    return use(localStorage);
  } catch {
    byId("kept").textContent = "This browser cannot keep the marks, so download them before you leave.";
    return otherwise();
  }
}

function keptMarks() {
  const kept = withStorage(Object.entries, () => []).filter(([name]) => name.startsWith(PREFIX));
  const marks = [...kept.map(([name, text]) => [name.slice(PREFIX.length), JSON.parse(text)]), ...unkept];
  return new Map([...new Map(marks)].filter(([, mark]) => mark));
}

function keep(key, mark) {
  withStorage((storage) => storage.setItem(PREFIX + key, JSON.stringify(mark)), () => unkept.set(key, mark));
}

// This machine's clock may be behind the site's, and the mark must still be later than the answer that it replaces.
function mark(key, word, remark) {
  const { csv, marked } = data.marks[key], now = new Date(Math.max(Date.now(), Date.parse(marked) + 1 || 0));
  keep(key, { word, remark, csv, marked: now.toISOString(), made: data.made, isDownloaded: false });
}

// Of two answers the later holds, as on the site. A mark from an earlier page reaches as far as this one shows.
function catchUp() {
  for (const [key, kept] of keptMarks()) {
    if (!(key in data.marks) || kept.made >= data.made) continue;
    if (kept.marked <= data.marks[key].marked) {
      overruled += !kept.isDownloaded && kept.word !== data.marks[key].word;
      keep(key, null);
    } else if (kept.csv !== data.marks[key].csv) {
      keep(key, { ...kept, csv: data.marks[key].csv, made: data.made, isDownloaded: false });
    }
  }
}

const isWaiting = (kept) => !kept.isDownloaded && (kept.word || kept.remark);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function showMarks() {
  const kept = keptMarks();
  for (const entry of markable) {
    const { word, remark } = kept.get(entry.dataset.key) ?? data.marks[entry.dataset.key];
    const [wordField, remarkField] = fieldsOf(entry);
    wordField.value = entry.dataset.mark = word;
    if (remarkField.value !== remark) remarkField.value = remark;
    entry.querySelector(".remark").textContent = remark;
  }
  const waiting = [...kept.values()].filter(isWaiting).length;
  const elsewhere = [...kept].filter(([key, { word }]) => word && !(key in data.marks)).length;
  byId("waiting").value = [
    waiting && `${counted(waiting, "mark")} not yet downloaded.`,
    elsewhere && `The download also has ${elsewhere} from other pages.`,
    overruled && `The site has stored another answer for ${counted(overruled, "mark")} made here.`,
  ].filter(Boolean).join(" ");
  document.dispatchEvent(new Event("markchange"));
}

// As in puad's own files, an apostrophe guards text that a spreadsheet would run as a formula.
const csvCell = (text) => `"${text.replace(/^'*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;

function lineOf({ csv, word, remark, marked }) {
  return `${csv},${word},${csvCell(remark)}${data.isOnASite ? `,${marked}` : ""}\n`;
}

function download() {
  const stored = Object.entries(data.marks).filter(([, { word }]) => word);
  const kept = keptMarks(), lines = [...new Map([...stored, ...kept]).values()].map(lineOf).sort();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", data.header, ...lines], { type: "text/csv" })); // a BOM, for Excel
  link.download = data.download;
  link.click();
  for (const [key, one] of kept) keep(key, { ...one, isDownloaded: true });
  showMarks();
}

for (const entry of markable) {
  entry.addEventListener("input", () => {
    const [word, remark] = fieldsOf(entry).map((field) => field.value), { key } = entry.dataset;
    if (JSON.stringify([word, remark]) === storedAs(key)) keep(key, null);
    else mark(key, word, remark);
    showMarks();
  });
}
if (byId("download")) {
  catchUp();
  showMarks();
  window.addEventListener("storage", showMarks);
  window.addEventListener("beforeunload", (event) => [...unkept.values()].some((one) => one && isWaiting(one)) && event.preventDefault());
}
