"""The settings of the validity study. A trial draws data, tests it and says whether the event happened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

import generators
from mmd_core import MMDResult, mmd_test
from mmd_core.stats.budget import adjust
from mmd_core.stats.hashing import mix
from mmd_core.stats.procedure import Procedure
from mmd_core.stats.two_sample import run_test

ALPHA = 0.05
EQUAL, UNEQUAL = (50, 50), (300, 10)
FALSE_ALARMS = (0.0, 0.065)


@dataclass(frozen=True)
class Setting:
    """`target` is the range that the rate should fall in, where there is one."""

    name: str
    trial: Callable[[Generator], bool]
    repetitions: int
    target: tuple[float, float] | None = None


def rejects(draw: Callable, **options: object) -> Callable[[Generator], bool]:
    return lambda random: mmd_test(*draw(random), **options).p_value <= ALPHA


def rejects_mixed(sizes: tuple[int, int], procedure: Procedure) -> Callable[[Generator], bool]:
    return lambda random: run_test(*generators.mixed_with_nulls(random, sizes), procedure).p_value <= ALPHA


def named(result: MMDResult) -> set[str]:
    return {own.feature for own in result.features if own.p_adjusted <= ALPHA}


def named_pairs(result: MMDResult) -> list[tuple[str, str]]:
    return [(own.first, own.second) for own in result.pairs if own.p_adjusted <= ALPHA]


def false_alarms() -> Iterator[Setting]:
    for sizes in (EQUAL, UNEQUAL):
        label = f"{sizes[0]} against {sizes[1]}"
        for kind in ("normal", "heavy-tailed", "binary", "mostly zero"):
            draw = partial(generators.unchanged, kind=kind, sizes=sizes)
            yield Setting(f"{kind}, {label}", rejects(draw), 2000, FALSE_ALARMS)
        yield Setting(f"mixed with nulls, {label}", rejects_mixed(sizes, Procedure()), 2000, FALSE_ALARMS)


def seeds() -> Iterator[Setting]:
    """Rows are ordered by their content, so with few distinct ones a fixed seed repeats its permutations."""

    def rejected(random: Generator) -> bool:
        samples = generators.unchanged(random, kind="binary", sizes=UNEQUAL)
        return mmd_test(*samples, seed=int(random.integers(2**31))).p_value <= ALPHA

    yield Setting("binary, 300 against 10, each with a seed of its own", rejected, 4000, FALSE_ALARMS)


def variants() -> Iterator[Setting]:
    def leaky(random: Generator) -> bool:
        """Pick the best bandwidth on all rows, then test the same rows as if it had been given."""
        samples = generators.unchanged(random, "normal", EQUAL, width=1)
        seen = mmd_test(*samples, selection="fused", permutations=1)
        best = max(seen.candidates, key=lambda candidate: candidate.score or 0.0)
        encoded = (seen.encoding.scales["x0"].coordinates(sample[:, 0]) for sample in samples)
        return mmd_test(*encoded, best.kernel).p_value <= ALPHA

    yield Setting("fused", rejects_mixed(EQUAL, Procedure(selection="fused")), 2000, FALSE_ALARMS)
    yield Setting("sketch", rejects_mixed(EQUAL, Procedure(method="sketch")), 2000, FALSE_ALARMS)
    yield Setting("bins of 2 rows", rejects_mixed((160, 160), Procedure()), 2000, FALSE_ALARMS)
    yield Setting("deliberately leaky", leaky, 1000, (FALSE_ALARMS[1], 1.0))


def features() -> Iterator[Setting]:
    def any_named(random: Generator) -> bool:
        return bool(named(mmd_test(*generators.unchanged(random, "normal", (30, 30), width=100))))

    def another_named(random: Generator) -> bool:
        return bool(named(mmd_test(*generators.shifted_normal(random, 30, 10, 1, 2.0))) - {"x0"})

    def ranks_first(random: Generator) -> bool:
        # A random column, so that the order of ties cannot help.
        column = random.integers(20)
        x, y = generators.shifted_normal(random, 500, 20, 1, 0.5)
        return mmd_test(x, np.roll(y, column, axis=1)).features[0].feature == f"x{column}"

    yield Setting("any false feature among 100", any_named, 500, FALSE_ALARMS)
    yield Setting("any false feature among 9 beside one that moved", another_named, 2000, FALSE_ALARMS)
    yield Setting("a shift of 0.5 sd in one of 20 ranks first", ranks_first, 500, (0.95, 1.0))


def power() -> Iterator[Setting]:
    for name, generator, arguments, least in (
        ("mixture", generators.mixture, (), 0.58),
        ("perturbed uniform, 1 feature", generators.perturbed_uniform, (1, 0.3), 0.55),
        ("perturbed uniform, 2 features", generators.perturbed_uniform, (2, 0.8), 0.78),
        ("one of 50 shifted by 0.3", generators.shifted_normal, (50, 1, 0.3), 0.82),
        ("all 50 shifted by 0.04", generators.shifted_normal, (50, 50, 0.04), 0.38),
        ("a lone feature shifted by 0.2", generators.shifted_normal, (1, 1, 0.2), None),
        ("one of 5 wider by 20%", generators.wider_normal, (5, 1.2), None),
        ("two features correlated by 0.3", generators.correlated_normal, (2, 0.3), None),
    ):

        def draw(random: Generator, generator: Callable = generator, arguments: tuple = arguments) -> tuple:
            return generator(random, 500, *arguments)

        yield Setting(name, rejects(draw), 500, least and (least, 1.0))


def pairs() -> Iterator[Setting]:
    """Thirty features and 600 rows a side. A trial counts only where the right pair is named first."""

    def found(generator: Callable, correlation: float, method: str, random: Generator) -> bool:
        x, y = generator(random, 600, 30, correlation)
        # Random columns, so that the order of ties cannot help.
        order = random.permutation(30)
        planted = tuple(sorted(f"x{column}" for column in np.flatnonzero(order < 2)))
        return named_pairs(mmd_test(x[:, order], y[:, order], method=method))[:1] == [planted]

    def category_found(random: Generator) -> bool:
        reference, current = (
            {f"x{index}": values for index, values in enumerate(side)}
            for side in random.standard_normal((2, 29, 600))
        )
        kinds = random.integers(12, size=(2, 600))
        effects = random.permutation(np.linspace(-1, 1, 12))
        for side, own, tied_to in ((reference, kinds[0], kinds[0]), (current, kinds[1], kinds[1][::-1])):
            side |= {"kind": mix(own + 1), "x0": side["x0"] + effects[tied_to]}
        return named_pairs(run_test(reference, current, Procedure()))[:1] == [("kind", "x0")]

    def blamed(random: Generator) -> bool:
        x, y = (generators.correlated_normal(random, 600, 5, 0.9)[1] for _ in range(2))
        own, chance = y[:, 0], random.random(600)
        changes = [own + 1, own * 3, np.exp(own), np.where(chance < 0.2, np.nan, own)]
        y[:, 0] = [*changes, np.where(chance < 0.05, -999, own)][random.integers(5)]
        return bool(named_pairs(mmd_test(x, y)))

    def tied_alike(random: Generator) -> tuple:
        mixing = random.standard_normal((10, 10))
        return tuple(np.exp(random.standard_normal((2, 100, 10)) @ mixing))

    for name, generator, correlation, method, least in (
        ("a correlation of 0.5 is lost", generators.broken_pair, 0.5, "exact", 0.85),
        ("a correlation of 0.5 is lost, sketched", generators.broken_pair, 0.5, "sketch", 0.85),
        ("a correlation of 0.3 is lost", generators.broken_pair, 0.3, "exact", None),
        ("a correlation of 0.5 appears", generators.correlated_normal, 0.5, "exact", 0.85),
        ("a correlation of 0.3 appears", generators.correlated_normal, 0.3, "exact", None),
    ):
        yield Setting(name, partial(found, generator, correlation, method), 200, least and (least, 1.0))
    yield Setting("a category no longer moves a number", category_found, 200, (0.85, 1.0))
    yield Setting("a pair named where one margin changed", blamed, 500, FALSE_ALARMS)
    yield Setting("ten tied lognormal features, unchanged", rejects(tied_alike), 2000, FALSE_ALARMS)


def segments() -> Iterator[Setting]:
    def rejected(random: Generator) -> bool:
        """Each of 20 clusters a side has two rows in every one of 6 segments."""
        ids = np.arange(240) // 12
        x, y = generators.grouped(random, (ids, ids + 20), correlation=0.8)
        parts = {
            str(own): mmd_test(x[own::6], y[own::6], seed=own, clusters=(ids[own::6], ids[own::6] + 20))
            for own in range(6)
        }
        return adjust([{name: part.analysis for name, part in parts.items()}]).p_value <= ALPHA

    yield Setting("six segments that share their clusters", rejected, 1000, FALSE_ALARMS)


def dependence() -> Iterator[Setting]:
    uneven = np.repeat(np.arange(30), np.arange(30) % 10 + 1)
    for name, ids in (
        ("clusters", (uneven, 30 + uneven)),
        ("pairs", (uneven, 29 - uneven)),
        ("clusters and pairs", (uneven, 15 + uneven)),
    ):
        draw = partial(generators.grouped, ids=ids, correlation=0.5)
        yield Setting(name, rejects(draw, clusters=ids), 2000, FALSE_ALARMS)
        yield Setting(f"{name}, ignored", rejects(draw), 200)
    draw = partial(generators.autoregressive, rows=400, correlation=0.8)
    yield Setting("AR(1) 0.8, automatic blocks", rejects(draw, time_block="auto"), 2000, (0.0, 0.08))
    yield Setting("AR(1) 0.8, ignored", rejects(draw), 200)


def parkinsons(path: Path) -> Iterator[Setting]:
    table = pl.read_parquet(path)
    people = table["subject#"].to_numpy()
    voice = table.drop("subject#", "age", "sex", "test_time", "motor_UPDRS", "total_UPDRS").to_numpy()

    def halves(clustered: bool, random: Generator) -> bool:
        everyone = random.permutation(np.unique(people))
        first = np.isin(people, everyone[: len(everyone) // 2])
        clusters = (people[first], people[~first]) if clustered else None
        return mmd_test(voice[first], voice[~first], clusters=clusters).p_value <= ALPHA

    yield Setting("people as clusters", partial(halves, True), 300)
    yield Setting("people ignored", partial(halves, False), 30)
