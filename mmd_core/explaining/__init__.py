"""Where a change lies: slices, a change of mix, and the rows that show it."""
