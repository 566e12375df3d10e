import numpy as np
import pytest

from mmd_core import ConfigError, DataError, Gaussian, InsufficientDataError, mmd2_paired, mmd_test

UNIT = Gaussian(1.0)
DESIGNS = {
    "clusters": (np.repeat(np.arange(20), 6), np.repeat(np.arange(20, 35), np.arange(15) + 1)),
    "pairs": (np.repeat(np.arange(25), 4), np.repeat(np.arange(25), np.arange(25) % 6 + 1)),
    "clusters_and_pairs": (np.repeat(np.arange(24), 5), np.repeat(np.arange(12, 36), 4)),
}


def grouped(random, ids):
    effects = random.normal(size=40)
    return [effects[side] + 0.5 * random.normal(size=len(side)) for side in ids]


def autoregressive(random, rows, correlation):
    noise = random.normal(size=rows + 60)
    return np.convolve(noise, correlation ** np.arange(61), "valid")


@pytest.mark.parametrize("scheme", DESIGNS)
class TestUnits:
    def test_pairs_of_rows_within_a_unit_are_left_out(self, scheme):
        ids = DESIGNS[scheme]
        samples = grouped(np.random.default_rng(0), ids)

        def mean(left, right):
            values = np.exp(-np.square(samples[left][:, None] - samples[right]) / 2)
            return values[ids[left][:, None] != ids[right]].mean()

        result = mmd_test(*samples, UNIT, permutations=9, clusters=ids)
        assert result.scheme == scheme
        assert result.mmd2 == pytest.approx(mean(0, 0) + mean(1, 1) - 2 * mean(0, 1), abs=1e-10)

    def test_the_split_keeps_units_whole(self, scheme):
        ids = DESIGNS[scheme]
        result = mmd_test(*grouped(np.random.default_rng(0), ids), permutations=9, clusters=ids)
        held = np.concatenate([side[rows] for side, rows in zip(ids, result.selection_rows, strict=True)])
        assert 0 < len(held) == np.isin(np.concatenate(ids), held).sum()

    @pytest.mark.slow
    def test_p_values_are_uniform_without_drift(self, scheme):
        random, ids = np.random.default_rng(1), DESIGNS[scheme]
        p_values = np.array(
            [mmd_test(*grouped(random, ids), permutations=39, clusters=ids).p_value for _ in range(80)]
        )
        assert np.mean(p_values <= 0.1) <= 0.2
        assert p_values.mean() == pytest.approx(0.51, abs=0.1)

    @pytest.mark.parametrize("method", ["exact", "sketch"])
    def test_a_shift_is_found(self, scheme, method):
        x, y = grouped(np.random.default_rng(2), DESIGNS[scheme])
        assert mmd_test(x, y + 2.5, clusters=DESIGNS[scheme], method=method).p_value <= 0.01


def test_ignoring_clusters_raises_false_alarms():
    random = np.random.default_rng(1)
    p_values = [mmd_test(*grouped(random, DESIGNS["clusters"]), permutations=39).p_value for _ in range(20)]
    assert np.mean(np.array(p_values) <= 0.1) > 0.4


def test_pairing_finds_a_shift_far_below_the_spread_between_entities():
    random, ids = np.random.default_rng(3), np.arange(150)
    x = random.normal(size=150)
    y = x + random.normal(0.1, 0.1, size=150)
    paired = mmd_test(x, y, UNIT, clusters=(ids, ids))
    assert (paired.estimator, paired.p_value) == ("paired", 0.001)
    assert paired.mmd2 == pytest.approx(mmd2_paired(x, y, UNIT), abs=1e-10)
    assert mmd_test(x, y, UNIT).p_value > 0.2


def test_ids_match_across_types():
    x, y = np.random.default_rng(4).normal(size=(2, 12))
    ids = np.arange(12)
    assert mmd_test(x, y, UNIT, clusters=(ids, ids.astype(float))).scheme == "pairs"
    assert mmd_test(x, y, UNIT, clusters=(ids.astype(str), ids.astype(object))).scheme == "pairs"


def test_automatic_blocks_grow_with_the_dependence():
    random = np.random.default_rng(5)
    none, mild, strong = (
        mmd_test(*(autoregressive(random, 900, rho) for _ in "xy"), UNIT, permutations=9, time_block="auto")
        for rho in (0.0, 0.5, 0.8)
    )
    assert none.block_rows == 1
    assert 8 <= mild.block_rows <= 25 < strong.block_rows
    assert strong.scheme == "time_blocks"
    assert "approximate" in strong.assumption


def test_time_blocks_are_clusters_of_consecutive_rows():
    random = np.random.default_rng(7)
    x, y = (autoregressive(random, 400, 0.8) for _ in "xy")
    blocks = np.arange(400) // 40
    by_time = mmd_test(x, y, UNIT, permutations=9, time_block=40)
    by_ids = mmd_test(x, y, UNIT, permutations=9, clusters=(blocks, blocks + 10))
    assert by_time.mmd2 == pytest.approx(by_ids.mmd2, abs=1e-12)


def test_time_blocks_remove_most_false_alarms():
    random = np.random.default_rng(6)
    series = [[autoregressive(random, 400, 0.8) for _ in "xy"] for _ in range(30)]
    rows, blocks = (
        sum(mmd_test(*pair, UNIT, permutations=99, time_block=block).p_value <= 0.05 for pair in series)
        for block in (None, "auto")
    )
    assert blocks <= 5 < 10 <= rows


def test_serial_dependence_is_pointed_out():
    random = np.random.default_rng(7)
    x, y = (autoregressive(random, 300, 0.8) for _ in "xy")
    assert 'time_block = "auto"' in mmd_test(x, y, permutations=9).warnings[0]
    assert mmd_test(random.permutation(x), y, permutations=9).warnings == ()
    assert "may be too small" in mmd_test(x, y[:160], permutations=9, time_block="auto").warnings[0]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"clusters": (np.arange(70) // 10, 9 + np.arange(70))}, InsufficientDataError, "has 7 independent"),
        ({"time_block": 20}, InsufficientDataError, "needs 8"),
        ({"time_block": 0}, ConfigError, "time_block"),
        ({"time_block": 2, "clusters": (np.arange(70),) * 2}, ConfigError, "not both"),
        ({"clusters": np.arange(70)}, DataError, "ids of x"),
    ],
)
def test_too_few_units_and_bad_units_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        mmd_test(*np.random.default_rng(8).normal(size=(2, 70)), **options)
