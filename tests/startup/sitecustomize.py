"""Run by every Python that the tests start. Prefect's own commands start a quarter sooner for it."""

import gc

gc.set_threshold(500_000)
