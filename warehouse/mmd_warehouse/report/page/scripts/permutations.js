// The chosen window's permutation test, on the rows that alerted.

function permutationChart(counts, quantiles, threshold, observed, alpha, title) {
  const [least, greatest] = [quantiles[0], quantiles.at(-1)];
  const [low, high] = [Math.min(least, observed), Math.max(greatest, observed)];
  const span = high - low || 1;
  const step = (greatest - least || span / 40) / counts.length;
  const label = (x, y, text, color) => ({
    x, y, text, yref: "paper", yanchor: "top", showarrow: false, font: { color }, bgcolor: colour("paper"),
    ...(x > low + span / 2 ? { xanchor: "right", xshift: -3 } : { xanchor: "left", xshift: 3 }),
  });
  return chart([{
    type: "bar", x: counts.map((count, bin) => least + (bin + 0.5) * step), y: counts, width: step,
    // The outline keeps the bars in sight when a far observed value squeezes them.
    marker: { color: colour("reference"), line: { color: colour("reference"), width: 1 } },
  }], {
    height: 200, margin: { l: 48, r: 14, t: 8, b: 42 },
    xaxis: { title: { text: title }, range: [low - span / 25, high + span / 25], showgrid: false, nticks: 6, tickangle: 0 },
    yaxis: { title: { text: "Permutations" }, range: [0, 1.4 * Math.max(...counts)] },
    shapes: [
      upright(threshold, { color: colour("ink"), width: 1, dash: "dot" }),
      upright(observed, { color: colour("current"), width: 2.5 }),
    ],
    annotations: [
      label(observed, 1, `Observed ${number(observed)}`, colour("current")),
      label(threshold, 0.87, `${percent(1 - alpha)} quantile`, colour("ink")),
    ],
  });
}

function testPart(detail) {
  const [test] = detail.tests;
  if (!test?.statistic_histogram?.length) return null;
  const estimate = test.estimates.find(({ role }) => role === "test");
  const least = test.p_value * (test.permutations + 1) < 1.5 ? ", the smallest possible with that many" : "";
  return [
    element("h3", "Could chance explain it?"),
    element("p", `Grey shows ${counted(test.permutations, "random relabelling")} of the reference and current rows. `,
      where(test.segment), `, p = ${number(test.p_value)}${least}. `,
      detail.segments.length && `Allowing for every segment tested, it is ${number(test.p_adjusted)}. `,
      "A small p speaks against sampling noise; it does not say that the difference is unusual."),
    element("div.cards.wide",
      element("div.card.permutations", element("h4", "The evidence behind the p-value"),
        permutationChart(test.statistic_histogram, test.statistic_quantiles, test.statistic_threshold, test.statistic,
          detail.alpha, "Evidence over all kernels and features")),
      estimate && test.null_histogram?.length && element("div.card.permutations",
        element("h4", "The test estimate, under this window's kernel"),
        permutationChart(test.null_histogram, test.null_quantiles, test.null_threshold, estimate.mmd2,
          detail.alpha, "Signed MMD²"),
        element("p.quiet",
          Math.min(test.null_quantiles[0], estimate.mmd2) < 0 && "Unbiased MMD² is often negative when little differs. ",
          "Rows outside the permuted bins keep their labels, so a real difference also shifts the grey away from zero."))),
  ];
}
