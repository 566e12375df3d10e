// The chart of each window's estimate against its usual band.

// Beyond this many windows in view, their dots would blur the line.
const MOST_DOTS = 150;

const holds = (aggregate, entry) =>
  entry.kernel_id === aggregate.kernel_id && aggregate.period_start <= entry.date && entry.date < aggregate.period_end;

const describeWindow = (monitor, entry) => [
  element("b", `${entry.label}: ${verdict(entry)}`), shorten(entry.message, 300),
  present(entry.mmd2) && `MMD² ${number(entry.mmd2)}, threshold ${number(entry.alert_threshold)}`,
  monitor.aggregates.filter((aggregate) => holds(aggregate, entry))
    .map((aggregate) => `Aggregate of the ${aggregate.scope}: ${number(aggregate.mmd2)}`),
];

function aggregateTrace(monitor, axis, scope, line) {
  const spans = monitor.aggregates.filter((aggregate) => aggregate.scope === scope).flatMap((aggregate) => {
    const parts = axis.windows.filter((entry) => holds(aggregate, entry));
    return parts.length ? [{ from: parts[0].from, to: parts.at(-1).to, mmd2: aggregate.mmd2 }] : [];
  });
  return {
    name: `Aggregate by ${scope}`, mode: "lines", line,
    x: spans.flatMap((span) => [axis.edge(span.from), axis.edge(span.to), null]),
    y: spans.flatMap((span) => [span.mmd2, span.mmd2, null]),
  };
}

function trendTraces(monitor, axis, refitted) {
  const { windows, edge } = axis;
  const points = (chosen, y) => ({ x: chosen.map((entry) => iso(entry.from)), y: chosen.map(y) });
  const gapBefore = (entry) => entry !== windows[0] && entry.after_gap && { from: monitor.windows[entry.index - 1].to, to: entry.from };
  const withGaps = shown(windows.map((entry) => [gapBefore(entry), entry]));
  const broken = withGaps.flatMap((entry) => (refitted.has(entry) ? [{ from: entry.from }, entry] : [entry]));
  const untested = windows.filter((entry) => !present(entry.mmd2));
  return [
    { name: "Usual band", mode: "lines", fill: "tozeroy", fillcolor: colour("calm-ground"), line: { width: 0, shape: "hv" },
      x: [...withGaps.map((entry) => edge(entry.from)), edge(axis.to)],
      y: [...withGaps, windows.at(-1)].map((entry) => entry.alert_threshold ?? 0) },
    { name: "Estimate", ...points(broken, (entry) => entry.mmd2 ?? null), mode: windows.length > MOST_DOTS ? "lines" : "lines+markers",
      line: { color: colour("current"), width: 1.5 }, marker: { size: 5 } },
    aggregateTrace(monitor, axis, "week", { color: colour("week"), width: 2 }),
    aggregateTrace(monitor, axis, "month", { color: colour("month"), width: 1.5, dash: "dot" }),
    { name: "Alert", ...points(windows.filter((entry) => entry.alert && present(entry.mmd2)), (entry) => entry.mmd2),
      mode: "markers", marker: { color: colour("alert"), size: 11, symbol: "diamond" }, cliponaxis: false },
    { name: "Alert, no estimate", ...points(untested.filter((entry) => entry.alert), () => 0.94), yaxis: "y2",
      mode: "markers", marker: { color: colour("alert"), size: 10, symbol: "x" } },
    { name: "No estimate", ...strips(axis, runsOf(untested), colour("doubt-ground")) },
    { name: "Not checked", ...strips(axis, shown(windows.map(gapBefore)), colour("line")) },
  ].filter((trace) => trace.x.length);
}

function drawTrend(monitor, axis) {
  const estimated = axis.windows.filter((entry) => present(entry.mmd2));
  const refitted = new Set(estimated.filter((entry, place) => place && entry.kernel_id !== estimated[place - 1].kernel_id));
  const traces = trendTraces(monitor, axis, refitted);
  for (const item of byId("trend-key").children) item.hidden = !traces.some(({ name }) => name === item.textContent);
  byId("trend-track").replaceChildren();
  makePointable(byId("trend-track"), axis, axis.windows.filter((entry) => entry.alert), (entry) => describeWindow(monitor, entry));
  byId("trend-notes").textContent = shown([
    `Click any ${monitor.size} to open it, or drag to zoom. Times are in ${monitor.timezone}. The usual band ends at the alert threshold.`,
    estimated.some((entry) => entry.alert && entry.mmd2 <= entry.alert_threshold) &&
      "An alert inside the band has another cause, such as one feature, one segment or the row count.",
    refitted.size && "Dashed upright lines mark a new kernel: estimates do not compare across them.",
    estimated.some((entry) => entry.mmd2 < 0) && NEGATIVE,
  ]).join(" ");
  return draw(byId("trend"), traces, {
    ...timeLayout(axis, 220),
    yaxis: { rangemode: "tozero", zeroline: true, zerolinecolor: colour("ink"), ticklabelstandoff: 4, visible: estimated.length > 0 },
    shapes: [...refitted].map((entry) => upright(axis.edge(entry.from), { color: colour("ink"), width: 1, dash: "dash" })),
  });
}
