// Tables that can be searched, sorted and downloaded.

const PAGE_ROWS = 20;
const byText = new Intl.Collator("en", { numeric: true }).compare;
const tables = new Map();
const SURENESS = ["beyond doubt", "very sure", "sure"];

// The rows that packing.py packed.
async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { kinds, texts, columns } = await new Response(stream).json();
  const textsOf = (places) => (Array.isArray(places) ? places.map(textsOf) : texts[places]);
  const valueOf = (cell, kind) => (cell === null ? null : kind in NUMBERS ? Number(cell) : textsOf(cell));
  const rows = columns[0].map((_, row) => columns.map((column, at) => valueOf(column[row], kinds[at])));
  return { kinds, rows };
}

function asText(value) {
  if (!Array.isArray(value)) return value;
  return Array.isArray(value[0]) ? value.map(asText).join(" → ") : value.join(" + ");
}

// What is missing comes last in either direction.
function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "string" ? byText(a, b) : (a > b) - (a < b));
}

// On a narrow screen each row becomes a block, in which every figure has its heading.
function fitToWidth(table) {
  const headings = [...table.tHead.rows[0].cells].map((heading) => heading.textContent.trim());
  for (const row of table.tBodies[0].rows) [...row.cells].forEach((cell, at) => (cell.dataset.label = headings[at]));
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.scrollWidth > table.parentElement.clientWidth + 1);
}

function moveFocusTo(target) {
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

class Table {
  // `headings` and `kinds` may go on past the columns that the box shows.
  constructor(box, headings, kinds, rows) {
    Object.assign(this, { box, headings, kinds, rows, limit: PAGE_ROWS, onShow: () => {}, narrowing: null });
    this.search = box.querySelector("input");
    this.shown = [...box.querySelectorAll("th")];
    this.more = button("Show more", () => this.show(3 * this.limit));
    this.cancel = button("", () => this.narrow(null));
    this.filter = element("b", { className: "filter" });
    const download = button("Download CSV", () => this.download());
    box.querySelector("output").before(...this.chooser(), download, this.cancel, this.filter);
    box.append(this.more);
    this.shown.forEach((heading, at) => heading.replaceChildren(button(heading.textContent.trim(), () => this.sort(at))));
    this.search?.addEventListener("input", () => this.searchAfresh());
    this.show();
  }

  static async inside(box) {
    const { kinds, rows } = await unpack(box.querySelector("script"));
    tables.set(box.id, new Table(box, JSON.parse(box.dataset.headings), kinds, rows));
  }

  // Reads one column of a row.
  column(heading) {
    const at = this.headings.indexOf(heading);
    return (row) => (at < 0 ? null : row[at]);
  }

  chooser() {
    const heading = this.box.dataset.choose;
    if (!heading) return [];
    const choices = [...new Set(this.rows.map(this.column(heading)))].sort(byText);
    const options = choices.map((choice) => element("option", { value: choice }, shortened(choice)));
    const any = element("option", { value: "" }, `${heading}: all`);
    this.choice = element("select", { ariaLabel: heading, onchange: () => this.show() }, any, ...options);
    return [this.choice];
  }

  // Shows only the rows that pass a test, until the reader cancels it, searches, or goes back.
  narrow(narrowing) {
    this.narrowing = narrowing;
    this.search.value = "";
    if (this.choice) this.choice.value = "";
    this.show();
    if (!narrowing) return;
    const origin = document.activeElement;
    history.pushState(null, "");
    addEventListener("popstate", () => (this.narrow(null), origin.focus()), { once: true });
    moveFocusTo(this.box);
  }

  // An earlier filter must not hide what is searched for.
  searchAfresh() {
    this.narrowing = null;
    if (this.choice && !this.matching().length) this.choice.value = "";
    this.show();
  }

  // The words must all be in one item or text. A plus sign between spaces asks for a further item.
  matching() {
    const textColumns = this.shown.map((_, at) => at).filter((at) => !(this.kinds[at] in NUMBERS));
    let rows = this.narrowing ? this.rows.filter(this.narrowing.test) : this.rows;
    if (this.choice?.value) {
      const chosen = this.column(this.box.dataset.choose);
      rows = rows.filter((row) => chosen(row) === this.choice.value);
    }
    for (const words of (this.search?.value ?? "").split(/\s\+(?:\s|$)/).map(wordsOf)) {
      const known = new Map([[null, false]]);
      const fits = (text) => {
        if (Array.isArray(text)) return text.some(fits);
        if (!known.has(text)) known.set(text, words.every((word) => folded(text).includes(word)));
        return known.get(text);
      };
      if (words.length) rows = rows.filter((row) => textColumns.some((at) => fits(row[at])));
    }
    return rows;
  }

  show(limit = PAGE_ROWS) {
    this.limit = limit;
    this.found = this.matching();
    const rowOf = (row) => element("tr", {}, ...this.shown.map((_, at) => cellOf(row[at], this.kinds[at])));
    this.box.querySelector("tbody").replaceChildren(...this.found.slice(0, limit).map(rowOf));
    this.more.hidden = this.found.length <= limit;
    this.cancel.hidden = !this.narrowing;
    this.cancel.textContent = `${this.narrowing?.label} ✕`;
    const filters = [this.narrowing?.label, this.choice?.value, this.search?.value.trim()].filter(Boolean);
    this.filter.textContent = filters.length ? `Filter: ${filters.join("; ")}.` : "";
    this.box.querySelector("output").value = this.status();
    fitToWidth(this.box.querySelector("table"));
    this.onShow(this.found);
  }

  status() {
    const { whole } = this.box.dataset;
    const total = this.found.length;
    const found = total ? `Showing ${fixed(Math.min(this.limit, total), 0)} of ${fixed(total, 0)}` : "Nothing matches";
    if (this.narrowing) {
      const lacking = this.narrowing.total - this.rows.filter(this.narrowing.test).length;
      return lacking > 0 ? `${found}. Another ${fixed(lacking, 0)} are only in ${whole}` : found;
    }
    const lacking = Number(this.box.dataset.missing ?? 0);
    if (!lacking) return found;
    return `${found} on this page. ${this.lackingFor?.(this.search.value) ?? `Another ${fixed(lacking, 0)} are only in ${whole}`}`;
  }

  sort(at) {
    const heading = this.shown[at];
    const [first, second] = this.kinds[at] in NUMBERS ? ["descending", "ascending"] : ["ascending", "descending"];
    const order = heading.ariaSort === first ? second : first;
    this.shown.forEach((other) => (other.ariaSort = other === heading ? order : null));
    const keyOf = this.headings[at] === "Sureness" ? (words) => SURENESS.indexOf(words) : asText;
    const keyed = this.rows.map((row) => [keyOf(row[at]), row]);
    this.rows = keyed.sort(([a], [b]) => compare(a, b, order === "ascending" ? 1 : -1)).map(([, row]) => row);
    this.show(this.limit);
  }

  // Every row that matches, in the order shown. A rule takes two columns.
  download() {
    const spread = (cells) => this.shown.flatMap((_, at) => (this.kinds[at] === "rule" ? cells(at) : [cells(at)]));
    const header = spread((at) => (this.kinds[at] === "rule" ? ["If", "Then"] : this.headings[at]));
    saveCsv(this.box.dataset.file ?? this.box.id, [header, ...this.found.map((row) => spread((at) => row[at]).map(asText))]);
  }
}

const widths = new WeakMap();
const widthWatcher = new ResizeObserver((changes) => {
  for (const { target, contentRect } of changes.filter((each) => widths.get(each.target) !== each.contentRect.width)) {
    widths.set(target, contentRect.width);
    requestAnimationFrame(() => fitToWidth(target.firstElementChild));
  }
});

function keepFitting(part) {
  part.querySelectorAll(".table > .scroll").forEach((scroll) => widthWatcher.observe(scroll));
}

async function setUpTables() {
  await Promise.all([...document.querySelectorAll(".searchable")].map(Table.inside));
  offerDownloads();
  keepFitting(document);
}
