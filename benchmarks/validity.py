"""False alarms and power of the default test.

python benchmarks/validity.py --parkinsons parkinsons.parquet   # everything
python benchmarks/validity.py power dependence                  # some sections
"""

import argparse
import time
from pathlib import Path

import numpy as np

import reporting
import validity_trials as trials
from mmd_core import InsufficientDataError
from mmd_core.stats.hashing import text_hash
from mmd_core.stats.threads import use_threads

SECTIONS = (
    "false_alarms",
    "seeds",
    "variants",
    "features",
    "power",
    "pairs",
    "dependence",
    "segments",
    "parkinsons",
)
# The weights of the kernels were chosen on other seeds.
SEED = 2013


def measure(setting: trials.Setting, share: float) -> dict:
    started = time.process_time()
    count = repetitions = refused = 0
    for repetition in range(max(1, round(share * setting.repetitions))):
        try:
            count += setting.trial(np.random.default_rng([SEED, text_hash(setting.name), repetition]))
            repetitions += 1
        except InsufficientDataError:
            refused += 1
    return {
        "setting": setting.name,
        "count": count,
        "repetitions": repetitions,
        "refused": refused,
        "interval": reporting.wilson(count, repetitions),
        "target": setting.target,
        "met": setting.target and setting.target[0] <= count / repetitions <= setting.target[1],
        "cpu_seconds": round(time.process_time() - started, 1),
    }


def table(rows: list[dict]) -> str:
    return reporting.markdown_table(
        ("Setting", "Rate (95% interval)", "Repetitions", "Refused", "Target", "CPU seconds"),
        (
            (
                row["setting"],
                reporting.rate(row["count"], row["repetitions"]),
                row["repetitions"],
                row["refused"],
                {True: "met", False: "MISSED", None: ""}[row["met"]],
                row["cpu_seconds"],
            )
            for row in rows
        ),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--parkinsons", type=Path, help="the Parkinsons Telemonitoring data, as Parquet")
    parser.add_argument("--share", type=float, default=1.0, help="share of the repetitions; saves only at 1")
    options = parser.parse_args()
    sections = options.sections or [name for name in SECTIONS if name != "parkinsons" or options.parkinsons]
    if not set(sections) <= set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    if "parkinsons" in sections and not (options.parkinsons and options.parkinsons.is_file()):
        parser.error("--parkinsons must name the data's Parquet file")

    use_threads(1)
    missed = False
    for name in sections:
        settings = trials.parkinsons(options.parkinsons) if name == "parkinsons" else getattr(trials, name)()
        rows = [measure(setting, options.share) for setting in settings]
        print(f"\n## {name}\n\n{table(rows)}", flush=True)
        missed |= any(row["met"] is False for row in rows)
        if options.share == 1:
            reporting.save(f"validity_{name}", rows)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
