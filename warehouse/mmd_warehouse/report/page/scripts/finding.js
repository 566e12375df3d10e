// The head of the chosen window: what was found, since when, and what to do next.

function findingPart(entry, detail) {
  const untold = (list) => [...new Set(list.map(({ sentence }) => sentence))].filter((sentence) => !entry.message.includes(sentence));
  const listed = (title, sentences) => sentences.length && [element("p", title), element("ul", sentences.map((own) => element("li.message", own)))];
  return [
    element("p.lead.message", entry.message),
    detail && [
      listed("Also found:", untold(detail.findings)), leftOut(detail.findings, "more finding", "finding_history"),
      listed("Muted, and so no alert:", untold(detail.causes.filter((cause) => cause.muted))),
    ],
  ];
}
