"""NannyML's estimates, with its default settings. It runs in NannyML's environment, on a folder of files."""

import json
import sys
from pathlib import Path

import nannyml
import pandas as pd


def estimates(folder: Path) -> dict:
    case = json.loads((folder / "case.json").read_text())
    shared = {
        "y_pred": "prediction",
        "y_true": "label",
        "metrics": case["metrics"],
        "chunk_size": case["rows"],
    }
    if isinstance(score := case["score"], dict):
        scores = {int(name): column for name, column in score.items()}
        estimator = nannyml.CBPE(y_pred_proba=scores, problem_type="classification_multiclass", **shared)
    elif score:
        estimator = nannyml.CBPE(y_pred_proba=score, problem_type="classification_binary", **shared)
    else:
        estimator = nannyml.DLE(feature_column_names=case["features"], **shared)
    estimator.fit(pd.read_parquet(folder / "reference.parquet"))
    found = {}
    for order in case["orders"]:
        result = estimator.estimate(pd.read_parquet(folder / f"{order}.parquet").drop(columns="label"))
        table = result.filter(period="analysis").to_df().tail(case["windows"])
        columns = ["value", "lower_confidence_boundary", "upper_confidence_boundary"]
        found[order] = {metric: table[metric][columns].to_numpy(float).tolist() for metric in case["metrics"]}
    return found


if __name__ == "__main__":
    for name in sys.argv[1:]:
        (Path(name) / "estimates.json").write_text(json.dumps(estimates(Path(name))))
