// The chosen window's segments.

const where = (segment) => (present(segment) ? ["In ", named(segment)] : "Over all rows");

function segmentsPart({ segments }) {
  if (!segments.length) return null;
  const change = (segment) =>
    segment.reason ?? (present(segment.feature) && [named(segment.feature), segment.change && `: ${segment.change}`]);
  return [
    element("h3", "Segments"),
    table(["Segment", "Result", "Rows", "MMD²", "Threshold", "Adjusted p", "Main change"], segments.map((segment) => [
      element("b", named(segment.segment)), badge(segment), whole(segment.rows_current), number(segment.mmd2),
      number(segment.alert_threshold), number(segment.p_adjusted), change(segment),
    ])),
    segments.some((segment) => segment.mmd2 < 0) && element("p.quiet", NEGATIVE),
    leftOut(segments, "more segment", "permutation_tests"),
  ];
}
