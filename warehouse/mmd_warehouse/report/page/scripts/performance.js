// The model's performance: estimated against realised over time, and in the chosen window.

const METRIC_NAMES = { f1: "F1", roc_auc: "AUROC", mae: "MAE", rmse: "RMSE" };
const metricName = (metric) => METRIC_NAMES[metric] ?? metric;
const higherIsWorse = (metric) => ["mae", "rmse"].includes(metric);

const estimateInWords = (own) => (present(own.estimated)
  ? `${number(own.estimated)}${present(own.lower) ? ` (${number(own.lower)} to ${number(own.upper)})` : ""}`
  : "none");

function realisedInWords(own) {
  const labels = own.n_labelled < own.n_scored ? ` (${whole(own.n_labelled)} of ${whole(own.n_scored)} labelled)` : "";
  return own.n_labelled ? `${number(own.realised)}${labels}` : "no labels yet";
}

/** Opens on the first series that dropped in the latest window, if any did. */
function listSeries({ performance }) {
  byId("performance-part").hidden = !performance.length;
  byId("series").replaceChildren(...performance.map(({ metric, segment }, place) =>
    new Option(present(segment) ? `${metricName(metric)} in ${segment}` : metricName(metric), place)));
  byId("series").value = Math.max(performance.findIndex(({ points }) => points.at(-1)?.dropped), 0);
}

function performanceTraces(axis, points) {
  const xy = (chosen, y) => ({ x: chosen.map((point) => iso(point.from)), y: chosen.map((point) => y(point) ?? null) });
  const steps = (field) => ({
    mode: "lines", x: points.flatMap((point) => [axis.edge(point.from), axis.edge(point.to)]),
    y: points.flatMap((point) => [point[field] ?? null, point[field] ?? null]),
  });
  // One closed outline for each unbroken run of windows, so that nothing is filled across a gap.
  const outlines = runsOf(points.filter((point) => present(point.lower))).flatMap(({ windows }) => [
    ...windows.flatMap((point) => [[point.from, point.upper], [point.to, point.upper]]),
    ...windows.toReversed().flatMap((point) => [[point.to, point.lower], [point.from, point.lower]]), [windows[0].from, null],
  ]);
  const labelled = points.filter((point) => present(point.realised));
  const dotSize = points.length > MOST_DOTS ? 3 : 7;
  return [
    { name: "Range", x: outlines.map(([time]) => axis.edge(time)), y: outlines.map(([, value]) => value),
      mode: "lines", line: { width: 0 }, fill: "toself", fillcolor: colour("cold-band") },
    { name: "Usual", ...steps("usual"), line: { color: colour("quiet"), width: 1, dash: "dash" } },
    { name: "Estimated", ...xy(points, (point) => point.estimated), mode: "lines+markers",
      line: { color: colour("current"), width: 2 }, marker: { size: 3 } },
    { name: "Dropped", ...xy(points.filter((point) => point.dropped), (point) => point.realised ?? point.estimated),
      mode: "markers", marker: { color: colour("alert"), size: 14, symbol: "diamond" }, cliponaxis: false },
    { name: "Realised", ...xy(labelled, (point) => point.realised), mode: "markers", marker: {
      color: colour("ink"), size: dotSize, symbol: labelled.map((point) => (point.n_labelled < point.n_scored ? "circle-open" : "circle")),
    } },
    { name: "Untrusted", ...strips(axis, runsOf(points.filter((point) => point.trusted === false)), colour("doubt-ground")) },
  ].filter((trace) => trace.x.length);
}

function drawPerformance(monitor, axis) {
  const series = monitor.performance[byId("series").value];
  if (!series) return Plotly.purge(byId("performance"));
  const byAge = new Map(series.points.map((point) => [point.age, point]));
  const pointOf = (entry) => byAge.get(ageOf(monitor, entry));
  const describe = (entry, point = pointOf(entry)) => [
    element("b", `${entry.label}: ${metricName(series.metric)}${point?.dropped ? " dropped" : ""}`),
    point ? [`Estimated: ${estimateInWords(point)}`, `Realised: ${realisedInWords(point)}`] : "Not measured",
    point?.trusted === false && "The estimate cannot be trusted here.",
  ];
  byId("performance-track").replaceChildren();
  makePointable(byId("performance-track"), axis, axis.windows.filter((entry) => pointOf(entry)?.dropped), describe);
  const points = axis.windows.map((entry) => ({ from: entry.from, to: entry.to, ...pointOf(entry) }));
  return draw(byId("performance"), performanceTraces(axis, points), { ...timeLayout(axis, 220), yaxis: { ticklabelstandoff: 4 } });
}

function performancePart({ performance }) {
  const doubts = new Set(performance.filter((own) => !own.trusted).map((own) => own.doubt));
  return performance.length && [
    element("h3", "Model performance"),
    [...doubts].map((doubt) => element("p.warning", "The estimate cannot be trusted", doubt && `: ${doubt}`)),
    element("div.metrics", table(["Metric", "On the reference", "Estimated (95% range)", "Realised", "Past error of the estimate"],
      performance.map((own) => [
        [element("b", metricName(own.metric)), present(own.segment) && [" in ", named(own.segment)], " ",
          own.dropped && element("span.badge.alert", "Dropped")],
        number(own.usual), estimateInWords(own), realisedInWords(own),
        own.past_windows ? `${number(own.past_error, 2)} over ${counted(own.past_windows, "window")}` : "",
      ]))),
    leftOut(performance, "more metric", "performance"),
  ];
}
