// The chosen window: what happened first, then why, then the trail.

function figures(entry, detail) {
  const figure = (name, value, note) => element("div", element("span.quiet", name), element("b", value), element("span.quiet", note));
  return element("div.figures",
    present(entry.mmd2) && [
      figure("Estimate (MMD²)", number(entry.mmd2), present(detail?.standard_error) && `standard error ${number(detail.standard_error, 2)}`),
      figure("Alert threshold", number(entry.alert_threshold),
        present(entry.usual_mmd2) ? `usual estimate ${number(entry.usual_mmd2)}` : "no usual level was learned"),
    ],
    present(entry.p_value) && figure("p-value", number(entry.p_value), detail && `significant at ${detail.alpha} or less`),
    present(entry.rows_current) &&
      figure("Rows", whole(entry.rows_current), present(detail?.usual_rows) && `usually ${whole(detail.usual_rows)}`));
}

/** Says why, wherever the figures seem to contradict the verdict. */
function explanations(entry, detail) {
  const [newest] = detail?.revisions ?? [];
  return shown([
    entry.alert_reasons.includes("unusual_drift") && entry.mmd2 <= entry.alert_threshold &&
      "The estimate over all rows and features is within its threshold. The alert comes from a feature or a segment that is beyond its own.",
    entry.status === "no_drift_detected" && entry.mmd2 > entry.alert_threshold &&
      "The estimate is above the threshold, but sampling noise could explain it, so it is no cause for an alert.",
    entry.mmd2 < 0 && NEGATIVE,
    detail && !detail.window_closed && "This window was still open when it was checked, so the result may change.",
    newest?.revision > detail?.revision &&
      `Revision ${newest.revision} failed, so this is still revision ${detail.revision}. ${newest.error}`,
  ]).map((text) => element("p.note", text));
}

function drawWindow(monitor, entry) {
  const detail = monitor.details[entry.check_id];
  const body = byId("window-body");
  const weekday = new Date(entry.date).toLocaleDateString("en-US", { weekday: "long", timeZone: "UTC" });
  const prefix = { hour: `${weekday} `, day: `${weekday} ` }[monitor.size] ?? "";
  byId("window-name").replaceChildren(`${prefix}${entry.label} `, badge(entry));
  const parts = [element("p.lead", entry.message), figures(entry, detail), explanations(entry, detail)];
  if (detail) {
    const changes = [featuresPart(detail), segmentsPart(detail)];
    const onlySegmentsAlert = detail.segments[0]?.alert && !detail.features[0]?.alert;
    const unseen = detail.n_warnings - detail.warnings.length;
    parts.push(
      detail.warnings.map((warning) => element("p.warning", warning)),
      unseen && element("p.omitted", `Left out: ${counted(unseen, "warning")}. Query checks for all.`),
      onlySegmentsAlert ? changes.reverse() : changes,
      testPart(detail), aggregatesPart(monitor, entry, detail), auditPart(monitor, entry, detail));
  } else {
    parts.push(element("p.omitted", "This window's detail was left out to keep the file small. The warehouse has it under check_id ",
      element("code", entry.check_id), "."));
  }
  dropCharts(body);
  body.replaceChildren(...shown(parts));
  return drawCharts(body);
}
