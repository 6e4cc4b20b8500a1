// Starts the page. `parts` holds what one kind of page adds.

function reachSearchByKeyboard() {
  const search = document.querySelector("input[type=search]");
  if (!search) return;
  Object.assign(document.getElementById("to-search"), { hidden: false, onclick: () => search.focus() });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    search.focus();
  });
}

(async () => {
  reachSearchByKeyboard();
  await setUpTables();
  await drawCharts();
  for (const part of parts) await part();
  document.body.dataset.charts = "drawn";
})();
