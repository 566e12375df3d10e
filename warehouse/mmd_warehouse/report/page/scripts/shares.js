// Shares of the reference's rows beside the window's.

const shareBar = (share, largest, side) =>
  styled(element(`i.${side}`), { width: share ? `max(1px, ${(100 * share) / largest}%)` : 0 });

/** Reference against current, as text and boxes, so that a long label wraps and none is cut. */
function shareBars(labels, reference, current) {
  const largest = Math.max(...reference, ...current) || 1;
  return element("div.shares", labels.map((label, place) => [
    element("span.label", label),
    element("span", shareBar(reference[place], largest, "reference"), shareBar(current[place], largest, "current")),
    element("span.moved", `${percent(reference[place])} → ${percent(current[place])}`),
  ]));
}

/** `bars` holds a label, a share and a side for each. */
function singleBars(bars) {
  const largest = Math.max(...bars.map(([, share]) => share)) || 1;
  return element("div.shares", bars.map(([label, share, side]) =>
    [element("span.label", label), element("span", shareBar(share, largest, side)), element("span.moved", percent(share))]));
}

const sharesKey = () => element("p.quiet.key",
  element("span", element("i.reference"), "Rows in the reference"),
  element("span", element("i.current"), "In this window"));
