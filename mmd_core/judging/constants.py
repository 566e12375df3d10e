"""Every tuning constant of measuring and judging, each with its reason."""

# The budget

# The share of ordinary windows that may alert by chance, over all series. Under four days in a year.
FALSE_ALERT_BUDGET = 0.01
# A family of fewer series, such as the row count alone, would get a bar too low for any real tail.
LEAST_FAMILY = 10
# The bar follows the tail of past windows' highest scores from these two quantiles. Higher ones would let
# a few real faults in the history set it.
TAIL_QUANTILES = (0.6, 0.85)
# In deviations. A series that alerted in the last window is back to usual only below this, so it cannot flap.
CLOSING_BAR = 2.5

# The history

# Windows that set the recent level: four of each weekday, or two days of hours, a quarter or half a year.
RECENT_WINDOWS = {"hour": 48, "day": 28, "week": 12, "month": 6}
# Of a long reference, this many of its latest windows and as many of the same season say all that is needed.
MOST_BASELINE_WINDOWS = 56
# A baseline that begins at an accept, or at the source's start, takes two of each season and then stays.
NEW_BASELINE_WINDOWS = {"hour": 336, "day": 14, "week": 8, "month": 8}
# Under a trailing reference the baseline lags by one to two periods of so many days, so that a creep shows.
BASELINE_LAG_DAYS = {"hour": 14, "day": 91, "week": 364, "month": 728}
# Fewer windows say little of how much windows differ.
LEAST_WINDOWS = 5

# The share of its usual labels with which a window counts as labelled.
ENOUGH_LABELS = 0.9

# Expectation and spread

# A past window counts as no further out than this many robust deviations, as it may have been faulty.
OUTLIER_DEVIATIONS = 3.5
# The robust deviation is this quantile of the residuals: one deviation of a normal distribution, and safe
# from three faulty windows in ten.
ROBUST_QUANTILE = 0.7
# Like series tell about as much of a series' spread as this many more windows of its own would.
BORROWED_WINDOWS = 6
# With a single window to go by, windows are taken to differ by this much on the even-noise scale.
UNKNOWN_SPREAD = 0.15
# A share that varies this many times more than sampling explains is moved by the world, and so may drift.
WANDERING_DISPERSION = 4.0

# Least effects, on the arcsine scale. With enough rows any move is significant; these are worth telling.

# From nothing to 0.25% of the rows: what a sound feed never has.
SMALL_EFFECT = 0.1
# From nothing to 1.7%, or from 50% to 63%: more than timetables and ranges of products change by.
MEDIUM_EFFECT = 0.26
# From nothing to 9%: more than chance, or a new timetable, does to values and their combinations.
LARGE_EFFECT = 0.6
# A quarter fewer rows, or a third more. Steady growth and a quiet week stay within that.
VOLUME_EFFECT = 0.3
# Above about this many rows, counts vary between windows by a factor and no longer as chance has it.
ROWS_FOR_RATIOS = 50
# A change of mix adds about a ninth of its move, squared, to U. This ties it to `min_effect`.
MOVE_PER_ROOT_EFFECT = 3.0
# Seasons move a mix slowly, and one new product is much of a segment, so those must go this much further.
SLOW_OR_LOCAL_FACTOR = 2.0
# Accuracy from 0.80 to 0.78 or from 0.990 to 0.984, or on the scale of logarithms a loss that grows by 5%.
MODEL_EFFECT = 0.05
# A pair of columns is broken this part of the way to a shuffled one. Less is a change in the world.
PART_OF_A_SHUFFLE = 0.6

# Slow change

# No one window adds more than this part of the CUSUM's bar, so slow drift takes at least three.
MOST_EVIDENCE_PER_WINDOW = 0.35

# Naming the cause

# A change is confined to some segments if a row elsewhere shows under this part of it.
CONFINED = 1 / 3
# Of a column's unusual signals, a plainer one leads if it counts this part of the rows that any does.
# A gauge with more of its readings out of range is broken, and not at a peak.
MOST_OF_THE_ROWS = 0.6
# A column with this share of its rows null or on one value is broken, however much it usually wanders.
STUCK_SHARE = 0.98

# A part of a model's fall is named, and labels overrule an estimate, from this many deviations of sampling.
CLEAR_DEVIATIONS = 3

# What is counted

# The tails of a number that are counted at each end, from records to a shift of the whole.
TAILS = (0, 0.002, 0.02, 0.15)
# Categories and single numbers with these shares of the reference are followed one by one.
COMMON_CATEGORY = 0.01
COMMON_NUMBER = 0.1
# A wild value lies this many of the reference's ranges beyond it. Nearer, it is a mere record.
FENCE_RANGES = 2
# Where held-out windows have a larger share of new values, the column gains them by itself.
OPEN_VOCABULARY = 0.002
# Rows of the reference that a cell of a pair's table should have if the columns were unrelated.
# It also takes more independent rows than this to show that a column is stuck.
ROWS_PER_CELL = 24
# A combination is avoided if it has under one of these parts of the rows that chance would give it.
AVOIDED_RATIOS = (0.1, 0.3, 0.7)
# A step, or a null that comes with another, is the column's rule if it holds this often.
NEARLY_ALWAYS = 0.95
# A time slot is empty with under this part of its usual rows, and is due those that nine windows in ten have.
EMPTY_SLOT = 0.1
# Rows with one time or id are one event from this share of a window. Smaller bunches cannot cause an alert.
LEAST_BUNCH = 0.002
# A few numbers may follow one ordinary cause. So many leaving their course at one time is an upset.
UPSET_COLUMNS = 4
