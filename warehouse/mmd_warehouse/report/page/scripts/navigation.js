// Keeping the page in step with the address, the range, the width and the theme.

let current = null;
/** What each part was last drawn for, so that only what has changed is drawn again. */
const drawn = {};

/** The address changes at once and the drawing follows, so quick clicks each take their step. */
function go(entry, options) {
  if (!entry) return;
  history.pushState(null, "", address(current, entry));
  update(options);
}

function neighbours() {
  const { index } = askedWindow(current).standing;
  const [before, after] = [current.windows.slice(0, index), current.windows.slice(index + 1)];
  const alerts = (entry) => entry.alert;
  return { earlier: before.at(-1), later: after[0], "earlier-alert": before.findLast(alerts), "later-alert": after.find(alerts) };
}

function bringIntoView(part) {
  const { top } = part.getBoundingClientRect();
  if (top < 0 || top > 0.7 * innerHeight) part.scrollIntoView();
}

function changed(part, ...inputs) {
  const before = drawn[part];
  drawn[part] = JSON.stringify([current.name, ...inputs]);
  return drawn[part] !== before;
}

async function show({ reveal = false } = {}) {
  const packs = new Map([...document.querySelectorAll("script[data-monitor]")].map((pack) => [pack.dataset.monitor, pack]));
  const asked = askedMonitor([...packs.keys()]);
  const name = asked ?? packs.keys().next().value;
  if (current?.name !== name) {
    openMonitor(current = await unpack(packs.get(name)));
    range = rangeAround(0, current.windows.length - 1);
  }
  const { standing, entry, found, lacking } = askedWindow(current);
  const misled = lacking || (askedFor("monitor") && !asked);
  byId("notice").textContent = misled ? `The link names something that this report lacks. Showing ${name}, ${entry.label}.` : "";
  for (const [id, target] of Object.entries(neighbours())) byId(id).disabled = !target;
  byId("window-choice").value = entry.label;
  if (changed("choice", entry.label)) panTo(standing);

  const looks = [byId("window").clientWidth, dark.matches];
  const axis = timeAxis(current, range.first, range.last);
  if (changed("timeline", range, byId("series").value, looks)) await drawTimeline(current, axis);
  markSelection(axis, standing);
  if (changed("window", entry.check_id, looks)) await drawWindow(current, standing, entry);
  if (reveal && location.hash) bringIntoView(byId(misled ? "notice" : found ? "window" : "monitor"));
  Object.assign(byId("window").dataset, { monitor: name, window: entry.label, check: entry.check_id });
}

// One drawing at a time, or a slow one could finish after the one that replaces it.
let drawing = Promise.resolve();
function update(options) {
  drawing = drawing.then(() => show(options)).catch((error) => {
    byId("notice").textContent = `The charts could not be drawn (${error.message}). Try a current browser.`;
    console.error(error);
  });
}

function start() {
  addEventListener("hashchange", () => update({ reveal: true }));
  // A link to what is already chosen changes no address, but should still lead there.
  addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && update({ reveal: true }));
  addEventListener("resize", () => update());
  dark.addEventListener("change", () => update());
  for (const id of ["earlier", "later", "earlier-alert", "later-alert"]) byId(id).onclick = () => go(neighbours()[id]);
  byId("window-choice").onchange = ({ target }) => go(current.windows.find((entry) => entry.label === target.value));
  byId("series").onchange = () => update();
  listenToZoom();
  listenToFind();
  update({ reveal: true });
}
