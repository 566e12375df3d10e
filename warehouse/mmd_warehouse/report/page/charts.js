// What every chart shares.

const COLOURS = { ink: "#1c2430", alert: "#c4281c", current: "#2563b0", reference: "#a9b2bd", grid: "#edf0f3" };
const narrow = matchMedia("(max-width: 720px)");

function draw(place, traces, layout) {
  const axis = { fixedrange: true, gridcolor: COLOURS.grid, zeroline: false, exponentformat: "e" };
  place.style.height = `${layout.height}px`;
  return Plotly.react(place, traces, {
    font: { family: "system-ui, sans-serif", size: 12, color: COLOURS.ink },
    hoverlabel: { bgcolor: "white", bordercolor: COLOURS.reference, font: { color: COLOURS.ink }, align: "left" },
    hovermode: "closest",
    dragmode: false,
    showlegend: false,
    ...layout,
    height: undefined,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  }, { displayModeBar: false, responsive: true });
}

/** A place for a chart, which `drawCharts` fills once it is in the page and has a width. */
function chart(traces, layout) {
  const place = element("div.chart");
  place.drawChart = () => draw(place, traces, layout);
  return place;
}

const drawCharts = (within) => Promise.all([...within.querySelectorAll(".chart")].map((place) => place.drawChart()));
const dropCharts = (within) => within.querySelectorAll(".chart").forEach((place) => Plotly.purge(place));

const upright = (x, line) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line });
