// A monitor's incidents, as a list and beside the window that is part of one.

const INCIDENTS_IN_VIEW = 3;

function windowLink(monitor, label) {
  const entry = monitor.windows.find((own) => own.label === label);
  return entry ? link(address(monitor, entry), label) : label;
}

const incidentSpan = (monitor, incident) => (incident.ongoing
  ? ["since ", windowLink(monitor, incident.first), ", still going"]
  : [windowLink(monitor, incident.first), " to ", windowLink(monitor, incident.last)]);

function incidentList(monitor) {
  const rows = monitor.incidents.map((incident) => element("div.incident",
    element("div", incidentSpan(monitor, incident),
      element("div.quiet", `${counted(incident.n_windows, "window")}, id `, element("code", incident.incident_id))),
    element("div.message", incident.message)));
  const earlier = rows.slice(INCIDENTS_IN_VIEW);
  return shown([
    rows.length && element("h3", "Incidents ", element("span.quiet", "newest first")),
    rows.slice(0, INCIDENTS_IN_VIEW),
    earlier.length && element("details", element("summary", counted(earlier.length, "earlier incident")), earlier),
    leftOut(monitor.incidents, "older incident", "incidents"),
  ]);
}

function incidentNote(monitor, entry) {
  const incident = entry.alert && monitor.incidents.find((own) => own.from <= entry.from && entry.from < own.to);
  return incident && element("p.since",
    "Part of incident ", element("code", incident.incident_id), ", ", incidentSpan(monitor, incident),
    ` (${counted(incident.n_windows, monitor.size)}).`);
}
