// The chosen window's estimate against its threshold, and the aggregates that it is part of.

/** The figures are those of the rows that alerted: a segment's, where all rows together did not. */
function figures(entry, detail) {
  const figure = (name, value, note) => element("div", element("span.quiet", name), element("b", value), element("span.quiet", note));
  const [test] = detail?.tests ?? [];
  const trend = test?.estimates.find(({ role }) => role === "trend");
  const own = present(test?.segment) ? { ...test, mmd2: trend?.mmd2, p_value: test.p_adjusted } : entry;
  const usualRows = own === entry ? present(detail?.usual_rows) && `usually ${whole(detail.usual_rows)}` : `of ${whole(entry.rows_current)}`;
  return present(own.rows_current) && [
    element("h3", "The measurement ", element("span.quiet", where(test?.segment), ", all features jointly")),
    element("div.figures",
      present(own.mmd2) && [
        figure("Estimate (MMD²)", number(own.mmd2), present(trend?.standard_error) && `standard error ${number(trend.standard_error, 2)}`),
        figure("Alert threshold", number(own.alert_threshold),
          present(own.usual_mmd2) ? `usual estimate ${number(own.usual_mmd2)}` : "no usual level was learned"),
      ],
      present(own.p_value) && figure("p-value", number(own.p_value), detail && `significant at ${detail.alpha} or less`),
      figure("Rows", whole(own.rows_current), usualRows)),
    present(own.mmd2) && element("p.quiet", "MMD² measures how unlike the reference these rows are. It is near zero when they are alike."),
    reconciliations(entry, own).map((text) => element("p.note", text)),
  ];
}

/** Says why, wherever the figures seem to contradict the verdict. */
const reconciliations = (entry, own) => shown([
  entry.alert && present(own.mmd2) && own.mmd2 <= own.alert_threshold &&
    "All features together are within their threshold. The alert comes from what is shown above, which has a threshold of its own.",
  own.status === "no_drift_detected" && own.mmd2 > own.alert_threshold &&
    "The estimate is above the threshold, but sampling noise could explain it, so it is no cause for an alert.",
  own.mmd2 < 0 && NEGATIVE,
]);

function aggregatesPart(monitor, entry, detail) {
  const aggregates = [
    ...monitor.aggregates.filter((aggregate) => holds(aggregate, entry)).reverse().map((aggregate) =>
      ({ ...aggregate, name: `The ${aggregate.scope} from ${aggregate.period_start}` })),
    ...detail.segment_aggregates.map((aggregate) => ({ ...aggregate, name: `Segments by ${aggregate.segment_column}` })),
  ];
  return aggregates.length && [
    element("h3", "Aggregates ", element("span.quiet", "weighted means of estimates, negative ones included")),
    table(["Over", "MMD²", "Estimates", "Negative", "Weighting"], aggregates.map((aggregate) =>
      [aggregate.name, number(aggregate.mmd2), whole(aggregate.n_parts), whole(aggregate.n_negative), aggregate.weighting])),
  ];
}
