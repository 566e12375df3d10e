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
  return shown([
    entry.alert_reasons.includes("unusual_drift") && entry.mmd2 <= entry.alert_threshold &&
      "The estimate over all rows and features is within its threshold. The alert comes from a feature or a segment that is beyond its own.",
    entry.status === "no_drift_detected" && entry.mmd2 > entry.alert_threshold &&
      "The estimate is above the threshold, but sampling noise could explain it, so it is no cause for an alert.",
    entry.mmd2 < 0 && NEGATIVE,
    detail && !detail.window_closed && "This window was still open when it was checked, so the result may change.",
  ]).map((text) => element("p.note", text));
}

function revisionNote(monitor, standing, entry) {
  if (entry !== standing) {
    return element("p.warning", `This is revision ${entry.revision}. The result that stands is `,
      link(address(monitor, standing), `revision ${standing.revision}`), ".");
  }
  const [newest] = monitor.details[standing.check_id]?.revisions ?? [];
  return newest?.revision > standing.revision &&
    element("p.note", `Revision ${newest.revision} failed, so this is still revision ${standing.revision}. ${newest.message}`);
}

function windowName(monitor, entry) {
  const weekday = new Date(entry.date).toLocaleDateString("en-US", { weekday: "long", timeZone: "UTC" });
  return ["hour", "day"].includes(monitor.size) ? `${weekday} ${entry.label}` : entry.label;
}

/** `entry` is the window's `standing` result, or another of its revisions. */
function drawWindow(monitor, standing, entry) {
  const detail = monitor.details[entry.check_id];
  const body = byId("window-body");
  const here = address(monitor, standing, entry === standing ? null : entry.check_id);
  byId("window-name").replaceChildren(link(here, named(monitor.name), `, ${windowName(monitor, entry)}`), " ", badge(entry));
  const parts = [
    revisionNote(monitor, standing, entry), element("p.lead.message", entry.message),
    entry === standing && incidentNote(monitor, entry),
  ];
  const statistics = [figures(entry, detail), explanations(entry, detail)];
  if (detail) {
    const changes = [featuresPart(detail), segmentsPart(detail)];
    const onlySegmentsAlert = detail.segments[0]?.alert && !detail.features[0]?.alert;
    const unseen = detail.n_warnings - detail.warnings.length;
    parts.push(
      onlySegmentsAlert ? changes.reverse() : changes,
      statistics,
      detail.warnings.map((warning) => element("p.warning", warning)),
      unseen && element("p.omitted", `Left out: ${counted(unseen, "warning")}. Query checks for all.`),
      testPart(detail), entry === standing && aggregatesPart(monitor, entry, detail), auditPart(monitor, entry, detail));
  } else {
    parts.push(statistics, element("p.omitted", "The detail was left out to keep the file small. The warehouse has it under check_id ",
      element("code", entry.check_id), "."), tested(entry) && facts([["Recompute it", command("replay", entry.check_id)]]));
  }
  dropCharts(body);
  body.replaceChildren(...shown(parts));
  return drawCharts(body);
}
