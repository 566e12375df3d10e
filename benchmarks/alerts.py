"""How often the default alert fires: on real data, on a simulated year, and on injected faults.

python benchmarks/alerts.py --flights flights_2013_h1.parquet --bike bike_hour.csv   # everything
python benchmarks/alerts.py simulated                                                # some sections
"""

import argparse
from pathlib import Path

import alert_trials as trials
import reporting
from mmd_core.stats.threads import use_threads

SECTIONS = ("flights", "bike", "simulated")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--flights", type=Path, help="nycflights13, January to June, as Parquet")
    parser.add_argument("--bike", type=Path, help="hour.csv of the Bike Sharing data")
    options = parser.parse_args()
    for name in options.sections or SECTIONS:
        if name not in SECTIONS:
            parser.error(f"the sections are {', '.join(SECTIONS)}")
        if name != "simulated" and not getattr(options, name):
            parser.error(f"--{name} must name the data's file")
    use_threads(1)
    for name in options.sections or SECTIONS:
        found = trials.simulated() if name == "simulated" else getattr(trials, name)(getattr(options, name))
        reporting.save(f"alerts_{name}", found)
        for title, rows in found.items():
            table = reporting.markdown_table(list(rows[0]), (row.values() for row in rows))
            print(f"\n## {name}: {title}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
