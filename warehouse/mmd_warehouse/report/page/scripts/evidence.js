// The evidence that alerted, a card for each piece of it.

const ROW_COUNT_REASONS = ["no_data", "insufficient_data", "rows_collapsed", "rows_surged"];

function rowCountCard(monitor, entry, detail) {
  const isOff = (own) => own.alert_reasons.some((reason) => ROW_COUNT_REASONS.includes(reason));
  const valueOf = (own) => (own.index === entry.index ? entry : own);
  return isOff(entry) && element("div.card.row-count.alerting",
    element("h4", "Number of rows"),
    element("p", counted(entry.rows_current ?? 0, "row"), present(detail.usual_rows) && `; usually ${whole(detail.usual_rows)}`),
    historyChart(monitor, entry, (own) => ({ value: valueOf(own).rows_current, unusual: isOff(valueOf(own)) }), detail.usual_rows, "~s"),
    historyKey(monitor));
}

function evidencePart(monitor, entry, detail) {
  const features = detail.features.filter((feature) => feature.alert);
  const unseen = (features[0]?.n_alerting ?? 0) - features.length;
  const cards = shown([
    rowCountCard(monitor, entry, detail),
    features.map((feature) => featureCard(feature, alertingSince(monitor, entry, feature.feature))),
  ]);
  return cards.length && [
    element("h3", "What changed"), features.length && sharesKey(), element("div.cards.evidence", cards),
    unseen && element("p.omitted", `Left out: ${counted(unseen, "more alerting feature")}. Query feature_drift for all.`),
  ];
}
