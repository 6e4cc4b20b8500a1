// The page of `compare`: what changed for one product.

parts.push(async () => {
  const box = document.getElementById("products");
  if (!box) return;
  const table = tables.get("changes");
  const rule = table?.column("Rule");

  function answer(product) {
    const [change, before, shareBefore, now, shareNow] = product.more;
    const sales =
      `It was in ${percent(shareBefore)} of the baskets before (${fixed(before, 0)}), and is in ${percent(shareNow)} now (${fixed(now, 0)}). ` +
      (change ? "That is more than chance." : "That is no sure change, or a small one.");
    const lacking = product.nRules - product.rules.length;
    const associations = element("p", { id: "completeness" }, `The association changed in ${counted(product.nRules, "rule")} with it. `);
    if (lacking) associations.append(element("b", {}, `${fixed(lacking, 0)} of them did not fit on this page, and are only in changes/. `));
    if (product.rules.length) associations.append(button("Show its rules", () => products.narrowTo(product)));
    return [element("h3", {}, ...chips([product.name], "if")), element("p", {}, sales), associations];
  }

  const products = await Products.inside(box, table, (row) => rule(row).flat(), answer);
});
