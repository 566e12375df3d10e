// Opening a monitor: unpacking its data, and the parts of the page that do not depend on the range.

async function unpack(pack) {
  const bytes = Uint8Array.from(atob(pack.textContent), (letter) => letter.charCodeAt(0));
  const monitor = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  monitor.windows.forEach((entry, index) => { entry.index = index; });
  return monitor;
}

/** What is drawn along the windows is stored by age: 0 for the latest. */
const ageOf = (monitor, entry) => monitor.windows.length - 1 - entry.index;

function omissions(monitor) {
  const older = monitor.n_windows - monitor.windows.length;
  const brief = monitor.windows.filter((entry) => !monitor.details[entry.check_id]).length;
  const features = (monitor.heat[0]?.total ?? 0) - monitor.heat.length;
  const parts = shown([
    older && counted(older, "older window"),
    monitor.n_other_size && `${counted(monitor.n_other_size, "window")} of another length than one ${monitor.size}`,
    brief && `the detail of ${counted(brief, "window")}`,
    features && `the heat map's rows for ${counted(features, "more feature")}`,
  ]);
  return parts.length ? `Left out: ${parts.join("; ")}. The warehouse has them all.` : "";
}

function openMonitor(monitor) {
  const { windows } = monitor;
  const state = [...document.querySelectorAll(".state")].find((row) => row.dataset.monitor === monitor.name);
  byId("monitor-name").replaceChildren(named(monitor.name), " ", state.querySelector(".badge").cloneNode(true), " ",
    element("span.quiet", `${windows[0].label} to ${windows.at(-1).label}`));
  byId("incidents").replaceChildren(...shown([incidentList(monitor), decisionList(monitor)]));
  byId("omissions").textContent = omissions(monitor);
  byId("window-choice").replaceChildren(...windows.map((entry) =>
    new Option(entry.alert || entry.muted || !tested(entry) ? `${entry.label} · ${verdict(entry)}` : entry.label, entry.label)).reverse());
  listSeries(monitor);
  byId("monitor").hidden = byId("window").hidden = false;
}

function drawTimeline(monitor, axis) {
  showRange(monitor);
  drawMarks(monitor, axis);
  drawHeat(monitor, axis);
  return Promise.all([drawTrend(monitor, axis), drawPerformance(monitor, axis)]);
}
