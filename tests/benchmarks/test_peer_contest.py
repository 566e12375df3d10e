"""The peers' benchmark measures what it says: the same U, real caps and honest intervals."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from mmd_core import Gaussian, mmd2_unbiased

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def contest(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return lambda module: import_module(f"contest.{module}")


def test_the_dense_baseline_gives_u_and_finds_a_shift(contest):
    random = np.random.default_rng(0)
    x, y = random.standard_normal((40, 3)), random.standard_normal((27, 3)) + 2
    estimate, p_value = contest("dense").dense_test(x, y, 1.5, 99, 0)
    assert estimate == pytest.approx(mmd2_unbiased(x, y, Gaussian(1.5)), abs=1e-12)
    assert p_value == 0.01


def test_a_few_agreeing_repetitions_leave_a_wide_interval(contest):
    outcomes = [0.01, 0.5] * 5
    difference, low, high = contest("differences").paired_difference(outcomes, outcomes)
    assert difference == 0
    assert low < -0.1 < 0.1 < high


def test_a_contender_over_the_memory_cap_is_stopped_and_larger_sizes_are_skipped(contest):
    results, caps = {}, contest("processes").Caps(seconds=600, megabytes=20)
    list(contest("timing").measure_times(results, ["dense"], [5_000, 16_384], caps))
    assert results == {"dense": {"5000": {"stopped": "over 20 MB"}, "16384": {"stopped": "not run"}}}


def test_the_worker_runs_without_the_product(contest):
    # The peers' environments have NumPy but no mmd_core.
    code = (
        "import sys; sys.modules['mmd_core'] = None; from contest.worker import main; main('dense', 50, [3])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=BENCHMARKS, text=True)
    contenders = contest("contenders")
    expected = mmd2_unbiased(*contenders.draw(50, 3), Gaussian(contenders.BANDWIDTH))
    assert json.loads(printed.splitlines()[-1])["mmd2"] == pytest.approx(expected, abs=1e-12)
