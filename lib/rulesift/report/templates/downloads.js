// Saving a table as CSV.

// A spreadsheet would run a text that starts like a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^(\s*=|[+\-@\t\r])/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

function saveCsv(name, lines) {
  const text = lines.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
  const stem = folded(name).replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 100);
  // The byte-order mark tells Excel that it is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: `${stem}.csv` }).click();
}

// For the tables that are only in the page. One without an id is named after the heading above it.
function offerDownloads() {
  const uses = new Map();
  let heading = "";
  for (const each of document.querySelectorAll("h2, h3, h4, summary, .table:not(.searchable)")) {
    if (!each.matches(".table")) {
      heading = each.textContent;
      continue;
    }
    const name = each.id || `${each.closest("article")?.id ?? ""} ${heading}`;
    uses.set(name, (uses.get(name) ?? 0) + 1);
    const unique = uses.get(name) > 1 ? `${name} ${uses.get(name)}` : name;
    const valueOf = ({ dataset, textContent }) => ("value" in dataset ? dataset.value && Number(dataset.value) : textContent.trim());
    const lines = () => [...each.querySelector("table").rows].map((row) => [...row.cells].map(valueOf));
    each.append(button("Download CSV", () => saveCsv(unique, lines())));
  }
}
