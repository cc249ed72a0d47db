// Questions left open are downloaded too, so that they are not asked again.
function count() {
  byId("count").value = `${entries.filter((entry) => entry.dataset.mark).length} of ${entries.length} answered`;
}

for (const entry of entries) {
  drawTraces(entry.querySelector(".plots"), alertOf(entry));
  entry.addEventListener("submit", (event) => event.preventDefault());
}
document.addEventListener("markchange", count);
byId("download").addEventListener("click", () => {
  for (const entry of entries) keep(entry, true);
  download("answers.csv");
});
count();
