"""How often `compare` finds that 10% of 1,000 bank queries are on topics that the reference lacks.

python benchmarks/text_power.py BANKING77.parquet, with the columns `text` and `category`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

from mmd_core import compare
from mmd_core.batches.text.encoder import load_encoder
from reporting import markdown_table, rate, save

CURRENT_ROWS, NEW_ROWS = 1000, 100
# Rows in the reference, new topics, and trials as a multiple of --trials. With no new topic nothing changed.
CASES = [
    (1000, 0, 4),
    (1000, 1, 1),
    (1000, 3, 1),
    (1000, 5, 1),
    (1000, 10, 1),
    (4000, 5, 0.5),
    (4000, 10, 0.5),
]


def draw(queries: pl.DataFrame, reference_rows: int, topics: int, trial: int) -> list[pl.DataFrame]:
    random = np.random.default_rng([reference_rows, topics, trial])
    sizes = queries["category"].value_counts().sort("category")
    # A single topic must be able to fill the new rows alone.
    names = sizes.filter(pl.col("count") >= NEW_ROWS * (topics == 1))["category"].to_numpy()
    is_new = queries["category"].is_in(random.choice(names, topics, replace=False).tolist()).to_numpy()
    usual, new = (random.permutation(np.flatnonzero(rows)) for rows in (~is_new, is_new))
    current = np.concatenate([new[:NEW_ROWS], usual[reference_rows:]])[:CURRENT_ROWS]
    return [queries[rows].select("text") for rows in (usual[:reference_rows], random.permutation(current))]


def study(queries: pl.DataFrame, model: str | None, trials: int) -> dict[str, object]:
    began = time.process_time()
    if model:
        # The encoder keeps its vectors, so each query is encoded here and never again.
        load_encoder(model).vectors(queries["text"].unique().to_list())
    encoding, cases = time.process_time() - began, []
    for reference_rows, topics, multiple in CASES:
        began, count = time.process_time(), max(1, round(multiple * trials))
        results = (
            compare(
                *draw(queries, reference_rows, topics, trial), seed=trial, text=["text"], text_model=model
            )
            for trial in range(count)
        )
        found = sum(result.p_value <= result.alpha for result in results)
        seconds = (time.process_time() - began) / count
        cases.append(
            {
                "reference_rows": reference_rows,
                "topics": topics,
                "trials": count,
                "found": found,
                "cpu_seconds": seconds,
            }
        )
    rows = [
        (
            own["reference_rows"],
            own["topics"],
            own["trials"],
            rate(own["found"], own["trials"]),
            f"{own['cpu_seconds']:.2f}",
        )
        for own in cases
    ]
    print(
        markdown_table(["Reference rows", "New topics", "Trials", "Drift found", "CPU seconds a test"], rows)
    )
    return {"model": model, "queries": queries.height, "encoding_cpu_seconds": encoding, "cases": cases}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--model", help="a sentence encoder, such as Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--trials", type=int, default=40)
    arguments = parser.parse_args()
    results = study(pl.read_parquet(arguments.queries), arguments.model, arguments.trials)
    save("text_encoder" if arguments.model else "text_words", results)


if __name__ == "__main__":
    main()
