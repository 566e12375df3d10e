// A pair of features as two grids, so that the eye sees which combinations came and which went.

// A combination is outlined where its share of rows rose by this factor, and by this much of the fullest cell.
const [GAIN_FACTOR, LEAST_GAIN] = [2, 0.05];

function pairGrid(pair, title, shares, largest) {
  const [rows, columns] = [pair.feature_labels, pair.partner_labels];
  const cell = (row, column) => {
    const place = row * columns.length + column;
    const [before, share] = [pair.shares_reference[place], shares[place]];
    const gained = share > GAIN_FACTOR * before && share - before > LEAST_GAIN * largest;
    const made = element(gained ? "div.square.gained" : "div.square");
    made.title = `${rows[row]} with ${columns[column]}: ${percent(share)} of rows`;
    // The root keeps thinly filled cells in sight.
    made.style.setProperty("--heat", `${100 * Math.sqrt(share / largest)}%`);
    return made;
  };
  return element("figure", element("figcaption", title), styled(element("div.grid",
    rows.map((label, row) => [element("div.row-label", named(label)), columns.map((own, column) => cell(row, column))]),
    element("div"), columns.map((label) => element("div.column-label", named(label)))),
  { gridTemplateColumns: `fit-content(40%) repeat(${columns.length}, minmax(0, 34px))` }));
}

function pairCard(pair) {
  const largest = Math.max(...pair.shares_reference, ...pair.shares_current) || 1;
  return element("div.card.pair.alerting",
    element("h4", named(pair.feature), " with ", named(pair.partner)),
    present(pair.segment) && element("p.where", where(pair.segment)),
    element("p.quiet", "Down: ", named(pair.feature), ". Across: ", named(pair.partner),
      ". A stronger colour is more rows. Outlined combinations are much commoner than in the reference."),
    element("div.grids", pairGrid(pair, "In the reference", pair.shares_reference, largest),
      pairGrid(pair, "In this window", pair.shares_current, largest)));
}
