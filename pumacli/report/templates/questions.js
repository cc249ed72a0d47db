function count() {
  byId("count").value = `${markable.filter((entry) => entry.dataset.mark).length} of ${markable.length} answered`;
}

for (const entry of markable) {
  drawTraces(entry.querySelector(".plots"), data.alerts[entry.dataset.alert]);
  entry.addEventListener("submit", (event) => event.preventDefault());
}
document.addEventListener("markchange", count);
byId("download").addEventListener("click", () => {
  // Questions left open are downloaded too, so that they are not asked again.
  const kept = keptMarks();
  for (const key of Object.keys(data.marks)) if (!kept.has(key)) mark(key, "", "");
  download();
});
count();
