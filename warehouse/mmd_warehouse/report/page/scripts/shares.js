// Shares of the reference's rows beside the window's.

/** Reference against current, as text and boxes, so that a long label wraps and none is cut. */
function shareBars(labels, reference, current) {
  const largest = Math.max(...reference, ...current) || 1;
  const bar = (share) => styled(element("i"), { width: share ? `max(1px, ${(100 * share) / largest}%)` : 0 });
  return element("div.shares", labels.map((label, place) => [
    element("span.label", label),
    element("span", bar(reference[place]), bar(current[place])),
    element("span.moved", `${percent(reference[place])} → ${percent(current[place])}`),
  ]));
}

const sharesKey = () => element("p.quiet.key",
  element("span", element("i.reference"), "Share of rows in the reference"),
  element("span", element("i.current"), "Share of rows in this window"));
