// The page of `run` and `sift`: one product's answer, the chart of the rules, and the ways between them.

parts.push(async () => {
  const box = document.getElementById("products");
  const table = tables.get("sound-rules");
  const column = (heading) => table?.column(heading) ?? (() => null);
  const { unit, by } = box.dataset;
  const units = `${unit[0].toUpperCase()}${unit.slice(1)}s`;
  const [left, right, both, customers, confidence, reverse, lift, adjusted, value, support, group] = [
    ...["If", "Then", units, "Customers", "Confidence", "reverse", "Lift", "Adjusted lift", "Value", "support", by],
  ].map(column);
  const adjustedLift = (rule) => adjusted(rule) ?? lift(rule);
  const itemsOf = (rule) => [...left(rule), ...right(rule)];
  const substitutes = (await unpack(document.getElementById("substitutes"))).rows;
  const categoryPairs = (await unpack(document.getElementById("category-pairs"))).rows;

  // Each pair once: by the rule that starts from the product, where that is sound.
  function companions({ name, rules }) {
    const pairs = new Map();
    for (const rule of rules.filter((each) => itemsOf(each).length === 2)) {
      const starts = left(rule)[0] === name;
      const other = starts ? right(rule) : left(rule);
      const shares = starts ? [confidence(rule), reverse(rule)] : [reverse(rule), confidence(rule)];
      const key = JSON.stringify([group(rule), other]);
      const cells = [group(rule), other, both(rule), customers(rule), ...shares, adjustedLift(rule), value(rule)];
      if (starts || !pairs.has(key)) pairs.set(key, cells);
    }
    const rows = [...pairs.values()].sort((a, b) => b[7] - a[7] || b[2] - a[2]);
    const columns = [
      [by, "text"], ["Goes with", "then"], [`${units} with both`, "count"], ["Customers", "count"],
      [`Share of its ${unit}s`, "percent"], ["Share of the other's", "percent"], ["Adjusted lift", "number"], ["Value", "money"],
    ];
    const isKnown = (_, at) => rows[0][at] !== null;
    if (!rows.length) return element("p", {}, "This page has no sound pair with it.");
    return tableOf("companions", columns.filter(isKnown), rows.map((row) => row.filter(isKnown)));
  }

  function completeness(product) {
    const lacking = product.nRules - product.rules.length;
    const nLonger = product.rules.filter((rule) => itemsOf(rule).length > 2).length;
    const line = element("p", { id: "completeness" }, `It is in ${product.nRules ? counted(product.nRules, "sound rule") : "no sound rule"}. `);
    if (lacking) line.append(element("b", {}, `${fixed(lacking, 0)} of them did not fit on this page, and are only in sound_rules/. `));
    if (nLonger) line.append(`${fixed(nLonger, 0)} here have three items or more. `);
    if (product.rules.length) line.append(button("Show its rules", () => products.narrowTo(product)));
    return line;
  }

  function rivals({ name }, isSearched) {
    const rows = substitutes.filter(([own]) => own === name).map(([, ...cells]) => cells);
    const columns = [["Bought instead", "then"], ["Customers of both", "count"], ["Baskets with both", "count"], ["Expected", "number"]];
    const { searched, unsearched } = box.dataset;
    const remark = element("p", { className: "why" }, isSearched ? `${rows.length ? "" : "None was found. "}${searched}` : unsearched);
    return [element("h4", {}, "What is bought instead of it"), ...(rows.length ? [tableOf("rivals", columns, rows)] : []), remark];
  }

  // A product that is too rare for a rule of its own may share in those of its nearest category that has any.
  function levelAbove({ categories }) {
    const rowsOf = (category) => categoryPairs.filter(([own]) => own === category).map(([, ...cells]) => cells);
    const category = categories.find((each) => rowsOf(each).length);
    if (!category) return [];
    const columns = [["Goes with", "then"], [`${units} with both`, "count"], ["Adjusted lift", "number"]];
    return [
      element("h4", {}, `What goes with its category, ${shortened(category)}`),
      tableOf("category-companions", columns, rowsOf(category)),
      element("p", { className: "why" }, "The command rulesift related tests the product itself against each category."),
    ];
  }

  function answer(product) {
    const { categories } = product;
    const [baskets, nCustomers, spent, isSearched] = product.more;
    const facts = [`In ${counted(baskets, unit)}`];
    if (nCustomers !== null) facts.push(`bought by ${counted(nCustomers, "customer")}`);
    if (spent !== null) facts.push(`with sales of ${NUMBERS.money(spent)}`);
    return [
      element("h3", {}, ...chips([product.name], "if")),
      element("p", {}, `${categories.length ? `${[...categories].reverse().join(" › ")}. ` : ""}${facts.join(", ")}.`),
      element("h4", {}, "What goes with it"),
      ...(product.nRules ? [companions(product)] : []),
      completeness(product),
      ...(product.nRules ? [] : levelAbove(product)),
      ...(unit === "basket" ? rivals(product, isSearched) : []),
    ];
  }

  const products = await Products.inside(box, table, itemsOf, answer);
  if (!table) return;

  const foldedUnder = table.column("pick");
  for (const link of document.querySelectorAll("button[data-pick]")) {
    const { pick, total } = link.dataset;
    const narrowing = { label: `Related to rule ${pick}`, test: (row) => foldedUnder(row) === Number(pick), total };
    Object.assign(link, { hidden: false, onclick: () => table.narrow(narrowing) });
  }

  // The chart draws whatever the table has found.
  const chart = document.querySelector("#rule-chart .chart");
  const [dots, rings] = ["rules", "picks"].map((name) => views.get(chart).model.document.get_model_by_name(name));
  const rank = table.column("rank");
  const tipOf = (rule) =>
    `${shortened(asText(left(rule)))} → ${shortened(asText(right(rule)))}\n${counted(both(rule), unit)}; confidence ` +
    `${percent(confidence(rule))}; ${adjusted(rule) === null ? "" : `adjusted lift ${significant(adjusted(rule))}; `}lift ${significant(lift(rule))}`;
  let drawn = [];
  table.onShow = (found) => {
    if (found.length === drawn.length && found.every((rule, at) => rule === drawn[at])) return;
    drawn = found;
    const picks = found.filter(rank);
    dots.selected.indices = [];
    dots.data = { x: found.map(support), y: found.map(confidence), lift: found.map(adjustedLift), tip: found.map(tipOf) };
    rings.data = { x: picks.map(support), y: picks.map(confidence) };
    const nSound = table.rows.length + Number(table.box.dataset.missing);
    document.getElementById("drawn").textContent = `${fixed(found.length, 0)} of the ${counted(nSound, "sound rule")} ${found.length === 1 ? "is" : "are"} drawn.`;
  };
  table.show();
  chart.addEventListener("tapped", ({ detail: { at, line } }) => {
    const rule = drawn[at];
    line.append(" ", button("Show this rule", () => table.narrow({ label: "One rule", test: (row) => row === rule, total: 1 })));
  });
});
