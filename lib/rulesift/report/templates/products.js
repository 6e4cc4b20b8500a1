// Choosing one product, for a page with a table of rules. The product's own answer is the page's to show.

const SUGGESTED = 12;

class Products {
  // `table` has the rules, whose items `itemsOf` reads.
  static async inside(box, table, itemsOf, show) {
    const { rows } = await unpack(box.querySelector("script"));
    const all = rows.map(([name, nRules, code, categories, ...more]) => ({
      ...{ name, nRules, categories, more, rules: [] },
      ...{ names: [name, code].map(folded), text: folded([name, code, ...categories].join(" ")) },
    }));
    const byName = new Map(all.map((product) => [product.name, product]));
    for (const rule of table?.rows ?? []) itemsOf(rule).forEach((name) => byName.get(name)?.rules.push(rule));
    return Object.assign(new Products(), { box, table, all, byName, show }).start();
  }

  start() {
    this.search = this.box.querySelector("input");
    this.search.addEventListener("input", () => this.suggest());
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.box.querySelector(".suggestions button")?.click();
    });
    if (this.table) this.table.lackingFor = (text) => this.lackingFor(text);
    return this;
  }

  // By name, code or category. A name or code that was typed whole comes first, and a category's products last.
  matching(text) {
    const words = wordsOf(text);
    const hasAll = (own) => words.every((word) => own.includes(word));
    const closeness = ({ names }) => 2 * names.includes(words.join(" ")) + hasAll(names[0]);
    const found = words.length ? this.all.filter((product) => hasAll(product.text)) : [];
    return found.sort((a, b) => closeness(b) - closeness(a));
  }

  suggest() {
    const found = this.matching(this.search.value);
    const choices = found.slice(0, SUGGESTED).map(({ name }) => button(shortened(name), () => this.choose(name)));
    const nMissing = Number(this.box.dataset.missing);
    const remarks = [];
    if (found.length > SUGGESTED) remarks.push(`Another ${fixed(found.length - SUGGESTED, 0)} match. Type more of the name.`);
    if (!found.length && this.search.value.trim()) remarks.push(this.box.dataset.none);
    if (nMissing && this.search.value.trim()) remarks.push(`The ${fixed(nMissing, 0)} rarest did not fit on this page.`);
    this.box.querySelector(".suggestions").replaceChildren(...choices, element("span", {}, remarks.join(" ")));
  }

  choose(name) {
    this.search.value = name;
    this.box.querySelector(".suggestions").replaceChildren();
    this.box.querySelector(".answer").replaceChildren(...this.show(this.byName.get(name)));
    this.box.querySelectorAll(".table").forEach((table) => (table.dataset.file = `${table.id} ${name}`));
    keepFitting(this.box);
  }

  // Has the table show one product's rules.
  narrowTo({ name, rules, nRules }) {
    const own = new Set(rules);
    this.table.narrow({ label: `With ${shortened(name)}`, test: (row) => own.has(row), total: nRules });
  }

  // What the table lacks of the one product that a search names.
  lackingFor(text) {
    const found = this.matching(text);
    if (found.length !== 1) return undefined;
    const lacking = found[0].nRules - found[0].rules.length;
    return lacking ? `Another ${fixed(lacking, 0)} are only in ${this.table.box.dataset.whole}` : "None is missing.";
  }
}

// A table that a script fills. Columns are [heading, kind].
function tableOf(id, columns, rows) {
  const headings = columns.map(([heading, kind]) => element("th", { className: kind in NUMBERS ? "n" : "" }, heading));
  const grid = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}));
  const controls = element("p", { className: "controls" }, element("output", {}));
  const box = element("div", { className: "table", id }, controls, element("div", { className: "scroll" }, grid));
  tables.set(id, new Table(box, columns.map(([heading]) => heading), columns.map(([, kind]) => kind), rows));
  return box;
}
