// The stretch of time in view, which every chart and lane of the timeline shares.

const WINDOW_HOURS = { hour: 1, day: 24, week: 168, month: 730 };
const iso = (ms) => new Date(ms).toISOString().slice(0, 19);

/** The axis over the windows from index `first` through `last`. Times are milliseconds on the monitor's wall clock. */
function timeAxis(monitor, first, last) {
  const windows = monitor.windows.slice(first, last + 1);
  const [from, to] = [windows[0].from, windows.at(-1).to];
  const width = byId("trend-track").clientWidth;
  const fraction = (ms) => Math.min(Math.max((ms - from) / (to - from), 0), 1);
  return {
    windows, from, to, width,
    x: (ms) => fraction(ms) * width,
    time: (x) => from + (x / width) * (to - from),
    holds: (span) => span.to > from && span.from < to,
    /** Puts an element of a track over a span. */
    place: (made, span) =>
      styled(made, { left: `${100 * fraction(span.from)}%`, width: `${100 * (fraction(span.to) - fraction(span.from))}%` }),
    /** A chart draws a window centred on its start, so that it sits on the tick that names it. */
    edge: (ms) => iso(ms - WINDOW_HOURS[monitor.size] * 1800000),
  };
}

/** Windows in order, in groups: `joins` says whether a window belongs to the group before it. */
function groupWindows(windows, joins) {
  const groups = [];
  for (const entry of windows) {
    if (!groups.length || !joins(groups.at(-1), entry)) groups.push({ from: entry.from, windows: [] });
    groups.at(-1).windows.push(entry);
    groups.at(-1).to = entry.to;
  }
  return groups;
}

const runsOf = (windows) => groupWindows(windows, (group, entry) => group.to === entry.from);

/** A trace that tints spans of time over a chart's whole height. */
const strips = (axis, spans, color) => ({
  type: "bar", yaxis: "y2", marker: { color, line: { width: 0 } }, opacity: 0.5,
  x: spans.map((span) => axis.edge((span.from + span.to) / 2)), y: spans.map(() => 1), width: spans.map((span) => span.to - span.from),
});

function timeLayout(axis, height) {
  const { windows } = axis;
  return {
    height, margin: { l: pixels("gutter"), r: pixels("margin"), t: 6, b: 38, autoexpand: false },
    barmode: "overlay", yaxis2: { overlaying: "y", range: [0, 1], visible: false },
    xaxis: {
      type: "date", showgrid: false, ticks: "outside", tickangle: 0, range: [axis.edge(axis.from), axis.edge(axis.to)],
      // Left alone, a short axis gets ticks between its windows.
      ...(windows.length <= 4 && {
        tickvals: windows.map((entry) => iso(entry.from)), ticktext: windows.map((entry) => entry.label.replace("T", "<br>")),
      }),
    },
  };
}
