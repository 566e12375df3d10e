// The address holds the choice of monitor and window, so a link or the Back button restores it.

const packs = [...document.querySelectorAll("script[data-monitor]")];
const SPANS = { hour: [48, 168, 720], day: [30, 90, 365], week: [26, 104], month: [24] };
// Beyond this many windows across a chart, one is too thin to hit.
const mostWindowsAcross = () => (narrow.matches ? 100 : 400);
let current = null;

async function unpack(pack) {
  const bytes = Uint8Array.from(atob(pack.textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function openMonitor(monitor) {
  const { windows } = monitor;
  byId("monitor-name").textContent = `${monitor.name}: ${windows[0].label} to ${windows.at(-1).label}`;
  byId("incidents").replaceChildren(...incidentList(monitor));
  byId("omissions").textContent = omissions(monitor);
  const spans = [...SPANS[monitor.size].filter((span) => span < windows.length), windows.length];
  byId("span").replaceChildren(...spans.map((span) =>
    new Option(`${span < windows.length ? "last" : "all"} ${counted(span, monitor.size)}`, span)));
  byId("span").value = spans.findLast((span) => span <= mostWindowsAcross());
  byId("span-choice").hidden = spans.length === 1;
  byId("window-choice").replaceChildren(...windows.map((entry) =>
    new Option(entry.alert || !tested(entry) ? `${entry.label} · ${verdict(entry)}` : entry.label, entry.label)).reverse());
}

async function drawTimeline(monitor) {
  const columns = columnsFrom(monitor, monitor.windows.length - byId("span").value);
  await Promise.all([drawTrend(monitor, columns), drawHeat(monitor, columns)]);
  for (const place of [byId("trend"), byId("heat")].filter((drawn) => drawn.data)) {
    place.removeAllListeners("plotly_click");
    place.on("plotly_click", ({ points: [point] }) => {
      if (point.customdata) location.hash = address(monitor, point.customdata);
    });
  }
}

function pointButtons(monitor, index) {
  const [before, after] = [monitor.windows.slice(0, index).reverse(), monitor.windows.slice(index + 1)];
  const targets = {
    earlier: before[0], later: after[0],
    "earlier-alert": before.find((entry) => entry.alert), "later-alert": after.find((entry) => entry.alert),
  };
  for (const [id, target] of Object.entries(targets)) {
    byId(id).disabled = !target;
    byId(id).onclick = () => { location.hash = address(monitor, target.label); };
  }
  byId("window-choice").value = monitor.windows[index].label;
}

function bringIntoView(part) {
  const { top } = part.getBoundingClientRect();
  if (top < 0 || top > 0.7 * innerHeight) part.scrollIntoView();
}

async function show({ redraw = false, reveal = false } = {}) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const pack = packs.find((candidate) => candidate.dataset.monitor === asked.get("monitor")) ?? packs[0];
  const opening = current?.name !== pack.dataset.monitor;
  if (opening) openMonitor(current = await unpack(pack));
  const { windows } = current;
  const found = windows.findIndex((entry) => entry.label === asked.get("window"));
  const index = found < 0 ? windows.length - 1 : found;
  const lacking = (asked.has("window") && found < 0) || (asked.has("monitor") && asked.get("monitor") !== current.name);
  byId("notice").textContent = lacking ? `The link names something that this report lacks. Showing ${current.name}, ${windows[index].label}.` : "";
  byId("monitor").hidden = byId("window").hidden = false;

  const outOfSpan = !redraw && windows.length - index > byId("span").value;
  if (outOfSpan) byId("span").value = [...byId("span").options].find((span) => span.value >= windows.length - index).value;
  if (opening || redraw || outOfSpan) await drawTimeline(current);
  pointButtons(current, index);
  await Promise.all([markSelection(current, windows[index]), drawWindow(current, windows[index])]);
  if (reveal && location.hash) bringIntoView(byId(lacking ? "notice" : found < 0 ? "monitor" : "window"));
  Object.assign(byId("window").dataset, { monitor: current.name, window: windows[index].label });
}

// One drawing at a time, or a slow one could finish after the one that replaces it.
let drawing = Promise.resolve();
function update(options) {
  drawing = drawing.then(() => show(options)).catch((error) => {
    byId("notice").textContent = `The charts could not be drawn (${error.message}). Try a current browser.`;
    console.error(error);
  });
}

addEventListener("hashchange", () => update({ reveal: true }));
narrow.addEventListener("change", () => update({ redraw: true }));
byId("span").addEventListener("change", () => update({ redraw: true }));
byId("window-choice").addEventListener("change", (event) => { location.hash = address(current, event.target.value); });
update({ reveal: true });
