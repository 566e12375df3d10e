"""Loans scored by a model that is less sure of low incomes, and overconfident in the south."""

import numpy as np
import polars as pl

from projects import day

MODEL = {"score": "probability", "prediction": "approved", "label": "repaid"}


def loans(number, rows=1000, income=0.0, south=0.3, age=0.0):
    """`income` and `age` shift those features. Age has no bearing on anything."""
    random = np.random.default_rng([7, number])
    incomes, is_south = random.uniform(-2, 2, rows), random.random(rows) < south
    if income:
        incomes = np.where(random.random(rows) < 0.8, income + random.uniform(-0.4, 0.4, rows), incomes)
    log_odds = random.normal(size=rows) * (3 + 1.2 * incomes)
    probability = 1 / (1 + np.exp(-log_odds))
    repaid = random.random(rows) < 1 / (1 + np.exp(-log_odds * np.where(is_south, 0.5, 1)))
    return pl.DataFrame(
        {
            "at": np.datetime64(day(number), "us") + np.sort(random.integers(86400, size=rows)) * 10**6,
            "loan_id": number * 10**6 + np.arange(rows),
            "income": incomes,
            "age": random.beta(2 + age, 2, rows) * 50 + 20,
            "region": np.where(is_south, "south", "north"),
            "probability": probability,
            "approved": probability > 0.5,
            "repaid": repaid.astype(int),
        }
    )
