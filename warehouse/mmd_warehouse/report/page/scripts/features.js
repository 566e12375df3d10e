// The chosen window's features and segments.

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

const histogram = (feature) => shareBars(feature.histogram_labels.map((label) => named(label.replace(/^values (in )?/, ""))),
  feature.histogram_reference, feature.histogram_current);

function featureCard(feature) {
  const moved = (prefix, format) => `${format(feature[`${prefix}_reference`])} → ${format(feature[`${prefix}_current`])}`;
  const nullsNamed = feature.drifted && [feature.gained, feature.lost].includes("nulls");
  const lines = [
    feature.drifted && present(feature.gained) && `Gained most: ${feature.gained} (${moved("gained_share", percent)})`,
    feature.drifted && present(feature.lost) && `Lost most: ${feature.lost} (${moved("lost_share", percent)})`,
    !nullsNamed && (feature.null_rate_reference || feature.null_rate_current) && `Nulls ${moved("null_rate", percent)}`,
    present(feature.median_reference ?? feature.median_current) &&
      `Median${feature.kind === "embedding" ? " length" : ""} ${moved("median", (value) => number(value, 5))}`,
    feature.new_categories?.length && `New: ${feature.new_categories.map((name) => shorten(name, 60)).join(", ")}`,
    `MMD² ${number(feature.mmd2)}, threshold ${number(feature.alert_threshold)}`,
    `Adjusted p ${number(feature.p_adjusted)}`,
  ];
  return element(feature.alert ? "div.card.feature.alerting" : "div.card.feature",
    element("div.bar", element("h4", named(feature.feature)),
      badge({ alert: feature.alert, status: feature.drifted ? "drift" : "no_drift_detected" })),
    element("p", feature.change),
    feature.kind === "embedding" && element("p.quiet", "The bars show the vectors' lengths."),
    feature.histogram_labels?.length && histogram(feature),
    shown(lines).map((line) => element("div.quiet", line)));
}

function featuresPart({ features }) {
  if (!features.length) return null;
  const { total, n_alerting: alerting } = features[0];
  const extent = total > features.length ? `the top ${features.length} of ${total}` : "most changed first";
  return [
    element("h3", "Features ", element("span.quiet", `over all rows: ${extent}; ${alerting || "none"} alerting`)),
    element("p.quiet.key",
      element("span", element("i.reference"), "Share of reference rows"),
      element("span", element("i.current"), "Share of current rows")),
    element("div.cards", features.map(featureCard)),
    features.some((feature) => feature.mmd2 < 0) && element("p.quiet", NEGATIVE),
    leftOut(features, "more feature", "feature_drift"),
  ];
}

function segmentsPart({ segments }) {
  if (!segments.length) return null;
  const change = (segment) =>
    segment.reason ?? (present(segment.feature) && shown([segment.feature, segment.change]).join(": "));
  return [
    element("h3", "Segments"),
    table(["Segment", "Result", "Rows", "MMD²", "Threshold", "Adjusted p", "Main change"], segments.map((segment) => [
      element("b", segment.segment), badge(segment), whole(segment.rows_current), number(segment.mmd2),
      number(segment.alert_threshold), number(segment.p_adjusted), change(segment),
    ])),
    segments.some((segment) => segment.mmd2 < 0) && element("p.quiet", NEGATIVE),
    leftOut(segments, "more segment", "permutation_tests"),
  ];
}
