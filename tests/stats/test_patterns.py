import math

import numpy as np
import pytest

from mmd_core.stats.patterns import fit_pattern, length_reach, length_variance

WEEKDAYS = np.arange(28) % 7


def threshold(values, series):
    pattern = fit_pattern(values, WEEKDAYS, 5)
    deviation = math.sqrt(length_variance(pattern, 0, 1))
    return pattern.centre + length_reach(pattern, deviation, 0.005 / series, 1) * deviation


@pytest.mark.parametrize("series", [10, 200])
def test_the_alert_rate_does_not_grow_with_the_series(series):
    references = np.abs(np.random.default_rng(0).normal(size=(1500, 28)))
    passing = [math.erfc(threshold(values, series) / math.sqrt(2)) for values in references]
    assert 0.0005 < series * np.mean(passing) < 0.01


def test_bad_windows_in_the_reference_hardly_move_the_threshold():
    values = np.abs(np.random.default_rng(0).normal(size=28))
    spoilt = np.where(np.isin(np.arange(28), [3, 4]), 30, values)
    assert threshold(spoilt, 10) == pytest.approx(threshold(values, 10), rel=0.15)


def test_the_threshold_moves_smoothly_as_a_window_turns_bad():
    values = np.abs(np.random.default_rng(0).normal(size=27))
    thresholds = [threshold(np.append(values, last), 10) for last in np.arange(0, 8, 0.02)]
    assert np.abs(np.diff(thresholds)).max() < 0.02 * thresholds[0]
