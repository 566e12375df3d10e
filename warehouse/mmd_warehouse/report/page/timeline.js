// A monitor over time: incidents, the trend chart and the heat map.

const WINDOW_HOURS = { hour: 1, day: 24, week: 168, month: 730 };
const INCIDENTS_IN_VIEW = 3;
const iso = (ms) => new Date(ms).toISOString().slice(0, 19);
const halfWindow = (monitor) => WINDOW_HOURS[monitor.size] * 1800000;
/** A window is drawn centred on its start, so that it sits on the tick that names it. */
const edge = (monitor, ms) => iso(ms - halfWindow(monitor));
const holds = (aggregate, entry) =>
  entry.kernel_id === aggregate.kernel_id && aggregate.period_start <= entry.date && entry.date < aggregate.period_end;

function incidentList(monitor) {
  const rows = monitor.incidents.map((incident) => {
    const charted = monitor.windows.some((entry) => entry.label === incident.label);
    const name = element(charted ? "a" : "span", incident.label);
    if (charted) name.href = address(monitor, incident.label);
    const length = ` ${counted(incident.n_windows, "window")}${incident.ongoing ? ", ongoing" : ""}`;
    return element("div.incident", element("div", name, element("span.quiet", length)), element("div", incident.message));
  });
  const earlier = rows.slice(INCIDENTS_IN_VIEW);
  return shown([
    rows.length && element("h3", "Incidents ", element("span.quiet", "newest first")),
    rows.slice(0, INCIDENTS_IN_VIEW),
    earlier.length && element("details", element("summary", counted(earlier.length, "earlier incident")), earlier),
    leftOut(monitor.incidents, "older incident", "incidents"),
  ]);
}

/** The windows from `first` on, with a column of its own for each stretch that was never checked. */
function columnsFrom(monitor, first) {
  return monitor.windows.flatMap((entry, index) => {
    if (index < first) return [];
    const column = { ...entry, index };
    if (index === first || !entry.after_gap) return [column];
    return [{ gap: true, from: monitor.windows[index - 1].to, to: entry.from }, column];
  });
}

function timeLayout(monitor, columns) {
  return {
    margin: { l: narrow.matches ? 92 : 150, r: 14, t: 6, b: 38 },
    xaxis: {
      type: "date", showgrid: false, ticks: "outside", tickangle: 0, tickcolor: COLOURS.reference,
      range: [edge(monitor, columns[0].from), edge(monitor, columns.at(-1).to)],
      // Left alone, a short axis gets ticks between its windows.
      ...(columns.length <= 4 && {
        tickvals: columns.filter((column) => !column.gap).map((column) => iso(column.from)),
        ticktext: columns.filter((column) => !column.gap).map((column) => column.label.replace("T", "<br>")),
      }),
    },
  };
}

function trendTooltip(monitor, column) {
  if (column.gap) return "Not checked";
  const means = monitor.aggregates.filter((aggregate) => holds(aggregate, column));
  return tooltip(`${column.label}: ${verdict(column)}`, column.message,
    present(column.mmd2) && `MMD² ${number(column.mmd2)}, threshold ${number(column.alert_threshold)}`,
    means.map((aggregate) => `Aggregate of the ${aggregate.scope}: ${number(aggregate.mmd2)}`));
}

function aggregateTrace(monitor, columns, scope, line) {
  const spans = monitor.aggregates.filter((aggregate) => aggregate.scope === scope).flatMap((aggregate) => {
    const parts = columns.filter((column) => holds(aggregate, column));
    return parts.length ? [{ from: parts[0].from, to: parts.at(-1).to, mmd2: aggregate.mmd2 }] : [];
  });
  return {
    name: `Aggregate by ${scope}`, mode: "lines", line,
    x: spans.flatMap((span) => [edge(monitor, span.from), edge(monitor, span.to), null]),
    y: spans.flatMap((span) => [span.mmd2, span.mmd2, null]),
  };
}

function drawTrend(monitor, columns) {
  const estimated = columns.filter((column) => present(column.mmd2));
  const refitted = estimated.filter((column, place) => place && column.kernel_id !== estimated[place - 1].kernel_id);
  const points = (chosen, y) => ({ x: chosen.map((column) => iso(column.from)), y: chosen.map(y) });
  const steps = (y) => ({
    mode: "lines",
    x: columns.flatMap((column) => [edge(monitor, column.from), edge(monitor, column.to)]),
    y: columns.flatMap((column) => [y(column), y(column)]),
  });
  const strips = (chosen, color) => ({
    type: "bar", yaxis: "y2", marker: { color, line: { width: 0 } },
    x: chosen.map((column) => edge(monitor, (column.from + column.to) / 2)),
    y: chosen.map(() => 1),
    width: chosen.map((column) => column.to - column.from),
  });
  const untested = columns.filter((column) => !column.gap && !present(column.mmd2));
  const broken = columns.flatMap((column) => (refitted.includes(column) ? [{ from: column.from }, column] : [column]));
  const traces = [
    { name: "Usual band", ...steps((column) => column.alert_threshold ?? 0), fill: "tozeroy",
      fillcolor: "rgba(60, 160, 95, 0.16)", line: { width: 0 } },
    { name: "Estimate", ...points(broken, (column) => column.mmd2 ?? null), mode: "lines+markers",
      line: { color: COLOURS.current, width: 1.5 }, marker: { size: columns.length > 120 ? 3 : 6 } },
    aggregateTrace(monitor, columns, "week", { color: "#7b4bb3", width: 2 }),
    aggregateTrace(monitor, columns, "month", { color: "#8a6d3b", width: 1.5, dash: "dot" }),
    { name: "Alert", ...points(estimated.filter((column) => column.alert), (column) => column.mmd2),
      mode: "markers", marker: { color: COLOURS.alert, size: 11, symbol: "diamond" }, cliponaxis: false },
    { name: "Alert, no estimate", ...points(untested.filter((column) => column.alert), () => 0.94), yaxis: "y2",
      mode: "markers", marker: { color: COLOURS.alert, size: 10, symbol: "x" } },
    { name: "No estimate", ...strips(untested, "rgba(230, 165, 20, 0.25)") },
    { name: "Not checked", ...strips(columns.filter((column) => column.gap), "rgba(120, 130, 145, 0.18)") },
  ].filter((trace) => trace.x.length).map((trace) => ({ ...trace, hoverinfo: "skip" }));
  for (const item of byId("trend-key").children) item.hidden = !traces.some(({ name }) => name === item.textContent);
  // Unseen strips of full height make a whole window the target of a hover or a tap.
  traces.push({
    ...strips(columns, "rgba(0, 0, 0, 0)"), hoverinfo: "text",
    hovertext: columns.map((column) => trendTooltip(monitor, column)),
    customdata: columns.map((column) => column.label ?? null),
  });

  byId("trend-notes").textContent = shown([
    `Click a ${monitor.size} to open it. Times are in ${monitor.timezone}. The usual band ends at the alert threshold.`,
    estimated.some((column) => column.alert && column.mmd2 <= column.alert_threshold) &&
      "An alert inside the band comes from a single feature, a segment, the row count or a changed column.",
    refitted.length && "Dashed upright lines mark a new kernel: estimates do not compare across them.",
    estimated.some((column) => column.mmd2 < 0) && NEGATIVE,
  ]).join(" ");
  return draw(byId("trend"), traces, {
    ...timeLayout(monitor, columns), height: 240, barmode: "overlay",
    yaxis: {
      rangemode: "tozero", zeroline: true, zerolinecolor: COLOURS.ink, ticklabelstandoff: 6, visible: estimated.length > 0,
    },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: [
      selectionShape(),
      ...refitted.map((column) => upright(edge(monitor, column.from), { color: COLOURS.ink, width: 1, dash: "dash" })),
    ],
  });
}

function drawHeat(monitor, columns) {
  byId("heat-part").hidden = !monitor.heat.length;
  if (!monitor.heat.length) return Plotly.purge(byId("heat"));
  const cells = (content) => monitor.heat.map((row) => columns.map((column) => content(row, column.index, column)));
  const shade = (row, index) => {
    if (!present(row.mmd2[index])) return null;
    if (row.alerts[index]) return 2;
    return row.mmd2[index] > 0 ? Math.min(row.mmd2[index] / row.thresholds[index], 1) : 0;
  };
  const names = new Map(monitor.heat.map((row) => [row, tooltip(row.feature)]));
  const describe = (row, index, column) => {
    if (column.gap) return "Not checked";
    // `number` is too slow for a hundred thousand cells.
    const [mmd2, threshold] = [row.mmd2[index], row.thresholds[index]].map((value) => value?.toPrecision(3));
    return shown([
      names.get(row),
      row.alerts[index] ? `${column.label}: Alert` : column.label,
      mmd2 ? `MMD² ${mmd2}, threshold ${threshold}` : "No estimate",
      mmd2 < 0 && "Below zero is sampling noise, not an error.",
    ]).join("<br>");
  };
  return draw(byId("heat"), [{
    type: "heatmap", z: cells(shade), zmin: 0, zmax: 2, showscale: false, ygap: 1, xgap: columns.length > 100 ? 0 : 1,
    x: [...columns.map((column) => edge(monitor, column.from)), edge(monitor, columns.at(-1).to)],
    colorscale: [[0, "#eef4fb"], [0.5, "#5b93d3"], [0.9, "#5b93d3"], [1, COLOURS.alert]],
    hoverinfo: "text", text: cells(describe), customdata: cells((row, index, column) => column.label ?? null),
  }], {
    ...timeLayout(monitor, columns),
    height: 44 + monitor.heat.length * (monitor.heat.length > 20 ? 14 : 20),
    yaxis: {
      autorange: "reversed", showgrid: false, ticks: "", ticklabelstandoff: 4, tickfont: { size: narrow.matches ? 10 : 12 },
      tickvals: monitor.heat.map((row, place) => place),
      ticktext: monitor.heat.map((row) => chartText(abridge(row.feature, narrow.matches ? 14 : 21))),
    },
    shapes: [selectionShape()],
  });
}

const selectionShape = () =>
  ({ type: "rect", yref: "paper", y0: 0, y1: 1, line: { color: COLOURS.ink, width: 1 }, visible: false });

function markSelection(monitor, entry) {
  const update = {
    "shapes[0].x0": edge(monitor, entry.from), "shapes[0].x1": edge(monitor, entry.to), "shapes[0].visible": true,
  };
  return Promise.all([byId("trend"), byId("heat")].filter((place) => place.data).map((place) => Plotly.relayout(place, update)));
}

function omissions(monitor) {
  const older = monitor.n_windows - monitor.windows.length;
  const brief = monitor.windows.length - Object.keys(monitor.details).length;
  const features = (monitor.heat[0]?.total ?? 0) - monitor.heat.length;
  const parts = shown([
    older && counted(older, "older window"),
    monitor.n_other_size && `${counted(monitor.n_other_size, "window")} of another length than one ${monitor.size}`,
    brief && `the detail of ${counted(brief, "window")}`,
    features && `the heat map's rows for ${counted(features, "more feature")}`,
  ]);
  return parts.length ? `Left out: ${parts.join("; ")}. The warehouse has them all.` : "";
}
