// Where the change lies: the slices of rows that hold it, and the changes of mix that explain it.

function sliceCard(slice) {
  const bars = [
    ["These rows now", slice.share_current, "current"],
    ["These rows in the reference", slice.share_reference, "reference"],
    ["All other rows now", slice.share_elsewhere, "reference"],
  ];
  return element("div.card.slice",
    element("h4.message", slice.description),
    element("p.quiet", `${percent(slice.rows_current / slice.rows_examined)} of the window's rows`),
    element("p.message", slice.sentence),
    singleBars(bars.filter(([, share]) => present(share))));
}

const mixCard = (mix) => element("div.card.mix",
  element("h4", "A change in the mix of ", named(mix.mix_column)),
  element("p.message", mix.sentence),
  shareBars([named(mix.description)], [mix.share_reference], [mix.share_current]), sharesKey());

const whereaboutsPart = ({ slices, mix }) => (slices.length || mix.length) && [
  element("h3", "Where it lies"), element("div.cards.whereabouts", slices.map(sliceCard), mix.map(mixCard)),
];
