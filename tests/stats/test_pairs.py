from dataclasses import asdict
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter

from mmd_core import Gaussian, mmd_test
from mmd_core.stats import tuning
from mmd_core.stats.arrays import take
from mmd_core.stats.budget import adjust, changed_pairs, joint_change
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.hashing import mix
from mmd_core.stats.pairing import Contrast, Pairing
from mmd_core.stats.procedure import Procedure
from mmd_core.stats.summaries import sketch
from mmd_core.stats.two_sample import run_test
from projects import rows_on


def tied(seed, rows=400, width=4, correlation=0.8):
    x, y = np.random.default_rng(seed).normal(size=(2, rows, width))
    for side in (x, y):
        side[:, 1] = correlation * side[:, 0] + np.sqrt(1 - correlation**2) * side[:, 1]
    return x, y


def table(seed, rows=500):
    """Four ties: a category and a number, two categories, a U shape, and gaps that go with a category."""
    random = np.random.default_rng(seed)
    city, plan, hour = random.integers(30, size=rows), random.integers(3, size=rows), random.random(rows)
    shop, noise = random.integers(20, size=rows), random.normal(size=(3, rows))
    return {
        "city": mix(city + 1),
        "rent": np.sin(city * 7.0) + 0.3 * noise[0],
        "shop": mix(shop + 1),
        "till": mix(np.where(random.random(rows) < 0.9, shop, random.integers(20, size=rows)) + 100),
        "hour": hour,
        "load": np.square(hour - 0.5) + 0.02 * noise[1],
        "plan": mix(plan + 1),
        "bonus": np.where(plan == 0, np.nan, noise[2]),
    }


@pytest.mark.parametrize("options", [{}, {"selection": "fused"}, {"method": "sketch"}], ids=str)
def test_a_broken_pair_among_30_features_is_named(options):
    x, y = tied(0, 600, 30, 0.6)
    y[:, 1] = y[::-1, 1]
    result = mmd_test(x, y, permutations=199, **options)
    assert result.p_value == 0.005
    assert changed_pairs(result.analysis) == [("x0", "x1")]
    assert min(own.p_adjusted for own in result.features) > 0.05
    found = result.analysis.pairs["x0", "x1"]
    assert (found.reference_correlation, found.current_correlation) == pytest.approx((0.6, 0), abs=0.1)
    assert "move together: x0 with x1 (correlation 0." in joint_change(result.analysis)


@pytest.mark.parametrize("pair", [("city", "rent"), ("shop", "till"), ("hour", "load"), ("bonus", "plan")])
def test_a_shuffled_column_is_named_with_its_partner(pair):
    current = table(2)
    current[pair[0]] = current[pair[0]][::-1]
    assert changed_pairs(run_test(table(1), current, Procedure(permutations=199)).analysis) == [pair]


def test_a_column_with_several_partners_leads_the_sentence():
    x, y = np.random.default_rng(3).normal(size=(2, 300, 4)) + np.arange(300)[:, None] / 50
    y[:, 2] = np.random.default_rng(0).permutation(y[:, 2])
    assert "move together: x2 with " in joint_change(mmd_test(x, y, permutations=199).analysis)


@pytest.mark.parametrize(
    "change",
    [
        lambda values, _: values + 1,
        lambda values, _: values + 50,
        lambda values, _: values * 0.1,
        lambda values, _: values * 10,
        lambda values, _: np.exp(values),
        lambda values, _: values.round(),
        lambda values, chance: np.where(chance < 0.3, np.nan, values),
        lambda values, chance: np.where(chance < 0.06, 0, values),
        lambda values, chance: np.where(chance < 0.03, -999, values),
    ],
)
def test_a_change_in_one_margin_is_not_blamed_on_a_pair(change):
    x, y = tied(4, 20_000, 2, 0.9)
    y[:, 0] = change(y[:, 0], np.random.default_rng(5).random(len(y)))
    result = mmd_test(x, y, permutations=199, method="sketch")
    assert (result.features[0].feature, result.features[0].p_adjusted) == ("x0", 0.005)
    assert changed_pairs(result.analysis) == []


def test_a_pair_that_broke_is_named_although_a_margin_moved_too():
    x, y = tied(6)
    y[:, 1] = y[::-1, 1] + 0.4
    assert changed_pairs(mmd_test(x, y, permutations=199).analysis) == [("x0", "x1")]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["exact", "sketch"])
def test_a_monitor_names_a_pair_that_appears_beside_a_feature_that_moved(project, method):
    unrelated = pl.col("price").reverse()
    project.fill(range(2), 300, tax=unrelated)
    project.configure(
        method=method, alert={"min_effect": 1}, reference={"from": "2024-01-01", "through": "2024-01-02"}
    )
    check = project.check(rows_on(2, 300, tax=pl.col("price"), items=pl.col("items") + 1), 2)
    assert check["status"] == "drift"
    assert "items" in check["message"] and "price with tax" in check["message"]


def test_a_pairs_p_value_agrees_with_enumeration_under_ties():
    x = np.array([[0, 0], [1, 1], [0, 0], [1, 1], [1, 1], [0, 1]], float)
    y = np.array([[0, 1], [1, 0], [0, 0], [1, 1], [1, 0], [0, 1]], float)
    pooled = np.vstack([x, y])

    def correlation(rows):
        return np.corrcoef(rows.T)[0, 1] if rows.std(axis=0).all() else 0.0

    gaps = [
        abs(correlation(pooled[list(rows)]) - correlation(np.delete(pooled, rows, axis=0)))
        for rows in combinations(range(12), 6)
    ]
    exact = np.mean(np.array(gaps) > gaps[0] - 1e-9)
    assert exact - np.mean(np.array(gaps) > gaps[0] + 1e-9) > 0.03, "the case must have ties"
    found = mmd_test(x, y, selection="fused", permutations=20_000).analysis.pairs["x0", "x1"]
    assert found.scores.p_value == pytest.approx(exact, abs=0.012)


def test_a_sketch_tests_pairs_exactly_as_the_exact_path_does():
    exact, sketched = (
        run_test(table(7), table(8), Procedure(permutations=99, method=method)).analysis
        for method in ("exact", "sketch")
    )
    assert list(exact.pairs) == list(sketched.pairs)
    np.testing.assert_array_equal(exact.dependence.values, sketched.dependence.values)


def test_sums_of_products_are_exact_however_the_rows_are_cut():
    columns = table(9, 40_000)
    encoding, cells = Procedure().fit(take(columns, slice(500))), np.arange(40_000) // 39_000
    levels, pairing = encoding.levels(columns), encoding.pairing
    scores = np.array([np.take(own.scores, levels[own.feature]) for own in pairing.contrasts])
    _, left, right = pairing.products
    expected = [(scores[:, cells == cell] @ scores[:, cells == cell].T)[left, right] for cell in (0, 1)]
    first, second = (
        sketch(encoding, take(columns, rows), cells[rows], 2, 0, trend_only=True)
        for rows in (slice(777), slice(777, None))
    )
    np.testing.assert_array_equal((first + second).products, expected)
    np.testing.assert_array_equal(pairing.product_sums(levels, cells, 2), expected)


def test_a_wide_table_follows_each_features_best_partner():
    x, y = tied(10, 150, 150, 0.95)
    y[:, 1] = y[::-1, 1]
    result = mmd_test(x, y, permutations=199)
    pairing = result.encoding.pairing
    assert pairing.products.shape[1] <= tuning.MOST_PRODUCTS
    assert len({name for pair in pairing.pairs for name in pair}) == 150
    assert changed_pairs(result.analysis) == [("x0", "x1")]


def test_a_few_pairs_among_many_contrasts_have_the_same_sums():
    names = [f"x{index}" for index in range(202)]
    contrasts = tuple(Contrast(name, (-32, 5, 31)) for name in names)
    pairing = Pairing(contrasts, tuple(zip(names[::2], names[1::2], strict=True)))
    levels = np.random.default_rng(0).integers(3, size=(202, 50))
    scores = np.take(contrasts[0].scores, levels)
    sums = pairing.product_sums(dict(zip(names, levels, strict=True)), np.zeros(50, int), 1)
    np.testing.assert_array_equal(sums[0], np.vecdot(scores[::2], scores[1::2]))


def test_whole_clusters_move_in_the_test_of_a_pair():
    ids = np.arange(400) // 5
    x, y = tied(11)
    y[:, 1] = y[::-1, 1]
    for others in (ids, ids + 80):
        assert changed_pairs(mmd_test(x, y, permutations=199, clusters=(ids, others)).analysis) == [
            ("x0", "x1")
        ]


def test_nothing_is_paired_where_nothing_may_be_fitted():
    columns = dict(zip("abcd", tied(12)[0].T, strict=True))
    assert run_test(columns, columns, Procedure(Gaussian(1.0), "none", permutations=9)).analysis.pairs == {}


def test_an_encoding_stored_without_pairs_still_loads():
    encoding = Procedure().fit(table(13))
    stored = asdict(encoding)
    assert TypeAdapter(Encoding).validate_python(stored) == encoding
    del stored["pairing"]
    assert TypeAdapter(Encoding).validate_python(stored).pairing.pairs == ()


def test_segments_that_may_share_clusters_do_not_add_up():
    ids = np.arange(120) // 4
    x, y = np.random.default_rng(14).normal(size=(2, 120))
    copies = {
        str(seed): mmd_test(x, y + 0.3, Gaussian(1.0), seed=seed, clusters=(ids, ids + 30)).analysis
        for seed in range(6)
    }
    best = min(part.overall.p_value for part in copies.values())
    assert 0.002 < best < 0.1
    assert adjust([copies]).p_value == pytest.approx(6 * best, rel=0.5)
