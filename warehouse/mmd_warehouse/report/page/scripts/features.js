// A card for each feature: its values in the reference beside those in the window.

/** The first window of the unbroken run in which the feature has alerted. */
function alertingSince(monitor, entry, feature) {
  const ages = new Set(monitor.heat.find((row) => row.feature === feature)?.alerts);
  let first = monitor.windows[entry.index];
  while (first.index && ages.has(ageOf(monitor, first) + 1)) first = monitor.windows[first.index - 1];
  return first.index < entry.index ? ["Alerting since ", windowLink(monitor, first.label)] : ages.size && `New this ${monitor.size}`;
}

function harmInWords({ harm, harm_metric: metric }) {
  const rises = harm > 0 === higherIsWorse(metric);
  return harm ? `Expected to ${rises ? "raise" : "lower"} ${metricName(metric)} by ${number(Math.abs(harm), 2)}` : null;
}

/** A column that vanished or changed type counts as all null, which is not what happened to it. */
const hasValues = (detail, { feature }) => !detail.column_faults.some((fault) => fault.feature === feature);

const BARS_SHOW = { embedding: "The bars show the vectors' lengths.", text: "The bars show the share of rows that hold each word." };
const briefRange = (label) => label.replace(/^values? (in )?/, "").replace(/ (values|lengths) /, " x ");

/** The cause, if any, that is about this feature in these rows. A signal can be one where MMD² is usual. */
const causeOf = (detail, { feature, segment }) => detail.causes.find((cause) => cause.feature === feature && cause.segment === segment);
const isEvidence = (detail, feature) => feature.alert || (feature.drifted && causeOf(detail, feature)?.muted === false);

function featureCard(detail, feature, since) {
  const alert = isEvidence(detail, feature);
  const lines = [
    feature.drifted && harmInWords(feature),
    present(feature.median_reference ?? feature.median_current) &&
      `Median${feature.kind === "embedding" ? " length" : ""} ${apart(feature.median_reference, feature.median_current)}`,
    alert === feature.alert && `MMD² ${number(feature.mmd2)}, threshold ${number(feature.alert_threshold)}, adjusted p ${number(feature.p_adjusted)}`,
  ];
  return element(alert ? "div.card.feature.alerting" : "div.card.feature",
    element("div.bar", element("h4", named(feature.feature)),
      badge({ alert, muted: causeOf(detail, feature)?.muted, status: feature.drifted ? "drift" : "no_drift_detected" })),
    present(feature.segment) && element("p.where", where(feature.segment)),
    element("p.quiet", since),
    element("p.message", feature.change),
    element("p.quiet", BARS_SHOW[feature.kind]),
    feature.histogram_labels?.length && [
      shareBars(feature.histogram_labels.map(["category", "text"].includes(feature.kind) ? named : briefRange), feature.histogram_reference, feature.histogram_current),
      sharesKey(),
    ],
    lines.map((line) => line && element("div.quiet", line)));
}

/** Beside the evidence of an alert, the features that had no part in it are folded away. */
function otherFeaturesPart(detail, hasEvidence) {
  const { features } = detail;
  const others = features.filter((feature) => !feature.alert && hasValues(detail, feature) && causeOf(detail, feature)?.muted !== false);
  if (!others.length) return null;
  const extent = others.length < features[0].n_features ? `the ${others.length} most changed of ${features[0].n_features}` : "most changed first";
  const content = [
    element("div.cards", others.map((feature) => featureCard(detail, feature))),
    others.some((feature) => feature.mmd2 < 0) && element("p.quiet", NEGATIVE),
  ];
  return hasEvidence
    ? folded("The other features, over all rows", content)
    : [element("h3", "Features ", element("span.quiet", extent)), content];
}
