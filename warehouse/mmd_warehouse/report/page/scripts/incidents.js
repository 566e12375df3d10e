// A monitor's incidents, as a list, as a lane and beside the window that is part of one.

const ROWS_IN_VIEW = 3;

function windowLink(monitor, label) {
  const entry = monitor.windows.find((own) => own.label === label);
  return element("span.label-of-window", entry ? link(address(monitor, entry), label) : label);
}

const incidentSpan = (monitor, incident) => (incident.ongoing
  ? ["since ", windowLink(monitor, incident.first_label), ", still going"]
  : [windowLink(monitor, incident.first_label), " to ", windowLink(monitor, incident.last_label)]);
const incidentFacts = (incident) => shown([counted(incident.n_windows, "window"), incident.outcome && words(incident.outcome)]).join(", ");
const incidentAt = (monitor, entry) => monitor.incidents.find((own) => own.from <= entry.from && entry.from < own.to);

/** The newest rows, and the rest a click away. */
function foldedList(title, noun, rows) {
  const earlier = rows.slice(ROWS_IN_VIEW);
  return rows.length && [
    element("h3", `${title} `, element("span.quiet", "newest first")), rows.slice(0, ROWS_IN_VIEW),
    earlier.length && folded(counted(earlier.length, `earlier ${noun}`), earlier),
  ];
}

const incidentList = (monitor) => [
  foldedList("Incidents", "incident", monitor.incidents.map((incident) => element("div.incident",
    element("div", incidentSpan(monitor, incident), element("div.quiet", element("code", incident.incident_id), `, ${incidentFacts(incident)}`)),
    element("div.message", shorten(incident.message, 400))))),
  leftOut(monitor.incidents, "older incident", "incidents"),
];

function incidentLane(monitor, axis) {
  const spans = monitor.incidents.filter(axis.holds).map((incident) => axis.place(element("div.span.incident-span"), incident));
  const describe = (entry, incident = incidentAt(monitor, entry)) => (incident
    ? [element("b", `Incident ${incident.incident_id}`), element("span", incidentSpan(monitor, incident)), incidentFacts(incident)]
    : [entry.label]);
  return spans.length && lane("Incidents", makePointable(element("div.track", spans), axis, axis.windows.filter((entry) => entry.alert), describe));
}

function incidentNote(monitor, entry) {
  const incident = entry.alert && incidentAt(monitor, entry);
  return incident && element("p.since",
    "Part of incident ", element("code", incident.incident_id), ", ", incidentSpan(monitor, incident), ` (${incidentFacts(incident)}).`);
}

/** What to type next about an alert. */
function nextSteps(monitor, entry) {
  const incident = entry.alert && incidentAt(monitor, entry);
  return entry.alert && facts([
    ["See rows that show it", tested(entry) && command("explain", entry.check_id)],
    ["Say that you are on it", incident?.ongoing && !incident.acknowledged && command("acknowledge", incident.incident_id)],
  ]);
}
