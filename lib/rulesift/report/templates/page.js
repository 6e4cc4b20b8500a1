"use strict";

const PAGE_ROWS = 20;

// Without case or accents, "ca phe" finds "Cà phê".
function folded(text) {
  return text.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, "").replace(/đ/g, "d");
}

function sortKey(cell) {
  if (cell.dataset.v === undefined) return cell.textContent;
  return parseFloat(cell.dataset.v.replace("inf", "Infinity"));
}

// A missing number comes last in either direction.
function compare(a, b, direction) {
  if (typeof a === "string") return direction * a.localeCompare(b);
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
  return direction * ((a > b) - (a < b));
}

function makeSearchable(box) {
  const body = box.querySelector("tbody");
  const search = box.querySelector("input");
  const more = box.querySelector(".more");
  const headings = [...box.querySelectorAll("th")];
  const rows = [...body.rows].map((element) => {
    const words = [...element.cells].filter((cell) => cell.dataset.v === undefined);
    return { element, text: folded(words.map((cell) => cell.textContent).join(" ")) };
  });
  let limit = PAGE_ROWS;

  function show() {
    const words = folded(search.value).split(/\s+/);
    const found = rows.filter((row) => words.every((word) => row.text.includes(word)));
    body.replaceChildren(...found.slice(0, limit).map((row) => row.element));
    more.hidden = found.length <= limit;
    const [shown, total] = [body.rows.length, found.length].map((n) => n.toLocaleString("en"));
    box.querySelector("output").value = found.length ? `Showing ${shown} of ${total}` : "Nothing matches";
  }

  function sortBy(heading, column) {
    const first = heading.classList.contains("n") ? "descending" : "ascending";
    const second = first === "ascending" ? "descending" : "ascending";
    const order = heading.getAttribute("aria-sort") === first ? second : first;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", order);
    rows.forEach((row) => (row.key = sortKey(row.element.cells[column])));
    rows.sort((a, b) => compare(a.key, b.key, order === "ascending" ? 1 : -1));
    show();
  }

  headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(heading, column)));
  search.addEventListener("input", () => {
    limit = PAGE_ROWS;
    show();
  });
  more.addEventListener("click", () => {
    limit *= 3;
    show();
  });
  show();
}

async function drawCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    await Bokeh.embed.embed_item(JSON.parse(chart.firstElementChild.textContent), chart);
  }
  document.body.dataset.charts = "drawn";
}

document.querySelectorAll(".searchable").forEach(makeSearchable);
drawCharts();
