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

function followLinksWithFocus() {
  addEventListener("hashchange", () => {
    const target = document.getElementById(location.hash.slice(1));
    if (target) moveFocusTo(target);
  });
}

// Paper cannot be unfolded.
function unfoldForPrinting() {
  addEventListener("beforeprint", () => {
    const closed = [...document.querySelectorAll("details:not([open])")];
    closed.forEach((each) => (each.open = true));
    addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
  });
}

(async () => {
  reachSearchByKeyboard();
  followLinksWithFocus();
  unfoldForPrinting();
  await setUpTables();
  await drawCharts();
  for (const part of parts) await part();
  document.body.dataset.charts = "drawn";
})();
