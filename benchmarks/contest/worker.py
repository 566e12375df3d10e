"""`python -m contest.worker NAME ROWS SEED...` runs one contender and prints a line of JSON for each seed."""

import json
import resource
import sys
import time
from importlib.metadata import version

from contest.contenders import CONTENDERS, draw

WARM_UP_ROWS = 64
READY = "ready"
OUT_OF_MEMORY = 3


def cpu_seconds() -> float:
    """Counts finished child processes too, as frouros permutes in a pool of them."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def peak_mb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main(name: str, rows: int, seeds: list[int]) -> None:
    contender = CONTENDERS[name]
    # Whatever a peer prints must stay out of the results.
    results, sys.stdout = sys.stdout, sys.stderr
    contender.test(*draw(WARM_UP_ROWS, 0), 0)
    packages = [requirement.partition("==")[0] for requirement in contender.requirements]
    versions = {package: version(package) for package in [*packages, "numpy"]}
    print(READY, file=results, flush=True)
    for seed in seeds:
        x, y = draw(rows, seed)
        started, cpu_before = time.perf_counter(), cpu_seconds()
        estimate, p_value = contender.test(x, y, seed)
        run = {
            "seconds": time.perf_counter() - started,
            "cpu_seconds": cpu_seconds() - cpu_before,
            "peak_mb": peak_mb(),
            "mmd2": estimate,
            "p_value": p_value,
            "versions": versions,
        }
        print(json.dumps(run), file=results, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]), [int(seed) for seed in sys.argv[3:]])
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
