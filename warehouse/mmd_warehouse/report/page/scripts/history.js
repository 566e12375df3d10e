// A small chart of one figure over the windows around the chosen one.

const [WINDOWS_BEFORE, WINDOWS_AFTER] = [28, 7];

/** `valueOf` gives a window's `value` and whether it was `unusual`. `usual` is drawn as a line. */
function historyChart(monitor, entry, valueOf, usual, tickformat) {
  const first = Math.max(entry.index - WINDOWS_BEFORE, 0);
  const axis = timeAxis(monitor, first, entry.index + WINDOWS_AFTER);
  const points = axis.windows.map((own) => ({ x: iso(own.from), width: 0.8 * (own.to - own.from), ...valueOf(own) }));
  const column = (field) => points.map((point) => point[field] ?? null);
  const top = Math.max(...column("value"), usual ?? 0) || 1;
  const { xaxis } = timeLayout(axis);
  return chart([{
    type: "bar", x: column("x"), y: column("value"), width: column("width"),
    marker: { color: points.map((point) => colour(point.unusual ? "alert" : "reference")) },
  }], {
    height: 170, margin: { l: 46, r: 12, t: 22, b: 38 },
    xaxis: { ...xaxis, nticks: 4, ticktext: xaxis.ticktext?.map((label) => label.slice("2024-".length)) }, yaxis: { tickformat, range: [0, 1.05 * top], nticks: 4 },
    shapes: present(usual) ? [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: usual, y1: usual, line: { color: colour("ink"), width: 1, dash: "dash" } }] : [],
    annotations: [{ x: iso(entry.from), y: 1, yref: "paper", yanchor: "bottom", text: "▼", showarrow: false }],
  });
}

const historyKey = (monitor, line) => element("div.quiet", `One bar for each ${monitor.size}; ▼ is this one. The dashed line is ${line}.`);
