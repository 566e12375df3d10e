// What people decided about a monitor's alerts, as a list, as lanes and beside the window that it bears on.

const DAY_MS = 86400000;
const MOST_DECISION_LANES = 8;
const DECIDED = { acknowledge: "Acknowledged", mute: "Muted", unmute: "Unmuted", accept: "Accepted" };

const decisionName = ({ kind, feature, incident_id: incident }) =>
  [`${DECIDED[kind]} `, incident ? ["incident ", element("code", incident)] : present(feature) ? named(feature) : "everything"];
const decisionDays = ({ kind, since, until }) => kind !== "acknowledge" && (until ? ` from ${since} through ${until}` : ` from ${since} on`);
const decisionGrounds = (decision) =>
  ["By ", named(decision.decided_by), `, ${decision.decided_at}`, decision.reason && [": ", named(decision.reason)]];
const describeDecision = (decision) => [[decisionName(decision), decisionDays(decision), ". "], decisionGrounds(decision)];

/** The stretches of time that it bears on: its incident's, or the days on which it still stands. */
function decisionSpans(monitor, decision) {
  if (decision.incident_id) return monitor.incidents.filter((incident) => incident.incident_id === decision.incident_id);
  return decision.in_force.map(({ since, until }) => ({ from: Date.parse(since), to: until ? Date.parse(until) + DAY_MS : Infinity }));
}

const bearsOn = (monitor, decision, entry) =>
  decisionSpans(monitor, decision).some((span) => span.from <= entry.from && entry.from < span.to);

const decisionList = ({ decisions }) => foldedList("Decisions", "decision", decisions.map((decision) =>
  element("div.incident.decision", element("div", decisionName(decision), decisionDays(decision)), element("div", decisionGrounds(decision)))));

function decisionLanes(monitor, axis) {
  const inView = monitor.decisions.filter((decision) => decisionSpans(monitor, decision).some(axis.holds));
  return inView.slice(0, MOST_DECISION_LANES).map((decision) => {
    const spans = decisionSpans(monitor, decision).filter(axis.holds).map((span) => axis.place(element(`div.span.${decision.kind}`), span));
    const describe = (entry) => (bearsOn(monitor, decision, entry) ? describeDecision(decision).map((line) => element("span", line)) : [entry.label]);
    return lane(decision.incident_id ? DECIDED.acknowledge : decisionName(decision), makePointable(element("div.track", spans), axis, [], describe));
  });
}

const decisionNotes = (monitor, entry) => monitor.decisions.filter((decision) => bearsOn(monitor, decision, entry))
  .map((decision) => element("p.note.decided", describeDecision(decision)));
