// The chosen window: the finding first, then its evidence, then the statistics and the trail.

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

function detailParts(monitor, entry, detail, isStanding) {
  const unseen = detail.n_warnings - detail.warnings.length;
  const evidence = evidencePart(monitor, entry, detail);
  return [
    !detail.window_closed && element("p.note", "This window was still open when it was checked, so the result may change."),
    evidence, whereaboutsPart(detail), performancePart(detail),
    nextSteps(monitor, entry),
    otherSignalsPart(monitor, entry, detail), otherFeaturesPart(detail, evidence), segmentsPart(detail),
    figures(entry, detail),
    detail.warnings.map((warning) => element("p.warning", warning)),
    unseen && element("p.omitted", `Left out: ${counted(unseen, "warning")}. Query checks for all.`),
    testPart(detail), isStanding && aggregatesPart(monitor, entry, detail), auditPart(monitor, entry, detail),
  ];
}

const briefParts = (entry) => [
  figures(entry),
  element("p.omitted", "The detail was left out to keep the file small. The warehouse has it under check_id ",
    element("code", entry.check_id), "."),
  tested(entry) && facts([["Recompute it", command("replay", entry.check_id)]]),
];

/** `entry` is the window's `standing` result, or another of its revisions. */
function drawWindow(monitor, standing, entry) {
  const [detail, isStanding] = [monitor.details[entry.check_id], entry === standing];
  const body = byId("window-body");
  const here = address(monitor, standing, isStanding ? null : entry.check_id);
  byId("window-name").replaceChildren(link(here, named(monitor.name), `, ${windowName(monitor, entry)}`), " ", badge(entry));
  dropCharts(body);
  body.replaceChildren(...shown([
    revisionNote(monitor, standing, entry), findingPart(entry, detail),
    isStanding && [incidentNote(monitor, entry), decisionNotes(monitor, entry)],
    detail ? detailParts(monitor, entry, detail, isStanding) : briefParts(entry),
  ]));
  return drawCharts(body);
}
