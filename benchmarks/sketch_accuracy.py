"""The sketch path under a fixed Gaussian kernel: its false alarms, and its error against exact U.

python benchmarks/sketch_accuracy.py             measure and report (a few minutes)
python benchmarks/sketch_accuracy.py --report    report the saved results
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from contest.contenders import BANDWIDTH, FEATURES, LEVEL, PERMUTATIONS
from generators import Sample, shifted_normal
from mmd_core import Gaussian, MMDResult, mmd_test
from reporting import RESULTS_FOLDER, load, markdown_table, rate, save

NAME = "sketch_accuracy"
# Repetitions by rows a side. Bins and random features are as many at both sizes; the smaller one is cheap.
NULL_REPETITIONS = {4_096: 2_000, 65_536: 200}
SKETCHES = 20

# Rows a side, the shift of every feature, the factor on its spread, and the bandwidth.
CASES = (
    (5_000, 0.0, 1.0, BANDWIDTH),
    (5_000, 0.02, 1.0, BANDWIDTH),
    (5_000, 0.2, 1.0, BANDWIDTH),
    (5_000, 0.0, 1.1, BANDWIDTH),
    (5_000, 0.2, 1.0, BANDWIDTH / 2),
    (65_536, 0.02, 1.0, BANDWIDTH),
)


def tested(x: Sample, y: Sample, method: str, seed: int, bandwidth: float = BANDWIDTH) -> MMDResult:
    return mmd_test(x, y, kernel=Gaussian(bandwidth), method=method, permutations=PERMUTATIONS, seed=seed)


def false_alarms(rows: int, repetitions: int) -> dict[str, int]:
    alarms = 0
    for seed in range(repetitions):
        x, y = shifted_normal(np.random.default_rng([rows, seed]), rows, FEATURES, 0, 0.0)
        alarms += tested(x, y, "sketch", seed).p_value <= LEVEL
    return {"rows": rows, "repetitions": repetitions, "alarms": alarms}


def error(rows: int, shift: float, spread: float, bandwidth: float, sketches: int) -> dict[str, float]:
    """One pair of samples under many draws of the random features, so all of the error is the sketch's."""
    x, y = shifted_normal(np.random.default_rng(rows), rows, FEATURES, FEATURES, shift)
    y *= spread
    exact = tested(x, y, "exact", 0, bandwidth)
    errors = np.array([tested(x, y, "sketch", seed, bandwidth).mmd2 for seed in range(sketches)]) - exact.mmd2
    return {
        "rows": rows,
        "shift": shift,
        "spread": spread,
        "bandwidth": bandwidth,
        "sketches": sketches,
        "exact": exact.mmd2,
        "standard_error": exact.standard_error,
        "mean_error": errors.mean(),
        "rms_error": np.sqrt(np.square(errors).mean()),
        "worst_error": np.abs(errors).max(),
    }


def report(results: dict[str, Any]) -> str:
    alarms = markdown_table(
        ["Rows a side", "Repetitions", f"False alarms at level {LEVEL} (95% interval)"],
        (
            [f"{own['rows']:,}", own["repetitions"], rate(own["alarms"], own["repetitions"])]
            for own in results["false_alarms"]
        ),
    )
    settings = ["Rows a side", "Shift", "Spread", "Bandwidth", "Sketches"]
    figures = ["Exact U", "Its standard error", "Mean error", "RMS error", "Worst error", "RMS error / U"]
    errors = markdown_table(settings + figures, map(_error_line, results["errors"]))
    return f"{FEATURES} standard normal features, {PERMUTATIONS} permutations.\n\n{alarms}\n\n{errors}"


def _error_line(own: dict[str, float]) -> list[str]:
    figures = ("exact", "standard_error", "mean_error", "rms_error", "worst_error")
    # A share of U means nothing where U itself is within noise of 0.
    clear = own["exact"] > 2 * own["standard_error"]
    return [
        f"{own['rows']:,}",
        *(f"{own[key]:.3g}" for key in ("shift", "spread", "bandwidth", "sketches")),
        *(f"{own[key]:.2e}" for key in figures),
        f"{own['rms_error'] / own['exact']:.1%}" if clear else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--report", action="store_true", help="measure nothing")
    parser.add_argument("--effort", type=float, default=1, help="multiplies the repetitions")
    parser.add_argument("--results", type=Path, default=RESULTS_FOLDER, help="folder of the saved results")
    arguments = parser.parse_args()

    def scaled(count: int) -> int:
        return max(2, round(arguments.effort * count))

    if not arguments.report:
        results = {
            "false_alarms": [false_alarms(rows, scaled(count)) for rows, count in NULL_REPETITIONS.items()],
            "errors": [error(*case, scaled(SKETCHES)) for case in CASES],
        }
        save(NAME, results, arguments.results)
    document = load(NAME, arguments.results)
    if document is None:
        parser.error("there are no saved results yet; run it without --report")
    print(report(document["results"]))


if __name__ == "__main__":
    main()
