// Choosing the range of the timeline.

const SPANS = { hour: [48, 168, 720], day: [14, 30, 90, 365], week: [26, 104], month: [24] };
const FEWEST_IN_VIEW = 5;
const ZOOM_FACTOR = 3;
/** Indexes of the first and last window in view. */
let range = null;

/** At least `size` windows around `first` to `last`, as far as the history allows. */
function rangeAround(first, last, size = FEWEST_IN_VIEW) {
  const total = current.windows.length;
  const count = Math.min(Math.max(last - first + 1, Math.round(size), FEWEST_IN_VIEW), total);
  const start = Math.min(Math.max(Math.round((first + last + 1 - count) / 2), 0), total - count);
  return { first: start, last: start + count - 1 };
}

function zoomTo(first, last, size) {
  range = rangeAround(first, last, size);
  update();
}

function zoomWhere(wanted) {
  const inside = current.windows.filter(wanted);
  if (inside.length) zoomTo(inside[0].index, inside.at(-1).index);
}

/** About the chosen window if it is in view. */
function zoomBy(factor) {
  const { index } = askedWindow(current).standing;
  const centre = range.first <= index && index <= range.last ? index : Math.round((range.first + range.last) / 2);
  zoomTo(centre, centre, (range.last - range.first + 1) * factor);
}

function panTo({ index }) {
  if (index < range.first || index > range.last) range = rangeAround(index, index, range.last - range.first + 1);
}

function showRange({ windows, size }) {
  const count = range.last - range.first + 1;
  const spans = [...SPANS[size].filter((span) => span < windows.length), windows.length];
  const isPreset = range.last === windows.length - 1 && spans.includes(count);
  byId("span").replaceChildren(...shown([
    !isPreset && new Option(counted(count, size), ""),
    spans.map((span) => new Option(`${span < windows.length ? "Last" : "All"} ${counted(span, size)}`, span)),
  ]));
  byId("span").value = isPreset ? count : "";
  byId("zoom").hidden = windows.length <= FEWEST_IN_VIEW;
  byId("zoom-in").disabled = count <= FEWEST_IN_VIEW;
  byId("zoom-out").disabled = count === windows.length;
  for (const [id, index] of [["range-from", range.first], ["range-through", range.last]]) {
    // A date that is being typed is left alone.
    if (document.activeElement !== byId(id)) byId(id).value = windows[index].date;
    Object.assign(byId(id), { min: windows[0].date, max: windows.at(-1).date });
  }
}

function listenToZoom() {
  byId("span").onchange = ({ target }) => zoomWhere((entry) => entry.index >= current.windows.length - target.value);
  byId("zoom-in").onclick = () => zoomBy(1 / ZOOM_FACTOR);
  byId("zoom-out").onclick = () => zoomBy(ZOOM_FACTOR);
  const [from, through] = [byId("range-from"), byId("range-through")];
  from.onchange = through.onchange = () => {
    if (from.validity.valid && through.validity.valid) zoomWhere(({ date }) => from.value <= date && date <= through.value);
  };
}
