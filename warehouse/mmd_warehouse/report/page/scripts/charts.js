// What every chart shares. Plotly only draws: pointing and zooming are the tracks' work.

const dark = matchMedia("(prefers-color-scheme: dark)");
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const colour = themed;
const pixels = (name) => parseFloat(themed(name));

function draw(place, traces, layout) {
  const axis = { gridcolor: colour("line"), tickcolor: colour("reference"), zeroline: false, exponentformat: "e" };
  place.style.height = `${layout.height}px`;
  return Plotly.react(place, traces, {
    font: { family: "system-ui, sans-serif", size: 12, color: colour("ink") },
    paper_bgcolor: colour("paper"),
    plot_bgcolor: colour("paper"),
    showlegend: false,
    width: place.clientWidth,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  }, { staticPlot: true });
}

/** A place for a chart, which `drawCharts` fills once it is in the page and has a width. */
function chart(traces, layout) {
  const place = element("div.chart");
  place.drawChart = () => draw(place, traces, layout);
  return place;
}

const drawCharts = (within) =>
  Promise.all([...within.querySelectorAll(".chart:not(details:not([open]) *)")].map((place) => place.drawChart()));
const dropCharts = (within) => within.querySelectorAll(".chart").forEach((place) => Plotly.purge(place));

const upright = (x, line) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line });
