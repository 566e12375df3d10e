"""Warehouse rows with random figures, for histories that would take too long to compute."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from mmd_warehouse.store import Warehouse

HOURS = {"hour": 1, "day": 24, "week": 168}
MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
SIDES = ("reference", "current")


class History:
    def __init__(self, features=("price", "colour"), segments=(), text="Something happened."):
        self.features, self.segments, self.text = features, segments, text
        self.rows = defaultdict(list)
        self.random = np.random.default_rng(0)
        self.add("settings", settings_id="settings", settings='{"alpha": 0.05}')
        self.add(
            "kernels", kernel_id="kernel", encoding_id="e", family="gaussian", bandwidth=1.0, scaling="auto"
        )

    def add(self, table, **row):
        self.rows[table].append(row)

    def run(self, run_id, monitors, days_in=0):
        self.add(
            "run_starts",
            run_id=run_id,
            started_at=MONDAY + timedelta(days_in),
            runner="direct",
            monitors=monitors,
            requested="due",
            versions='{"python": "3.11"}',
        )

    def check(self, place, size="day", zone="UTC", start=MONDAY, **given):
        """Record the window that is `place` windows after `start`, and return its row."""
        begin, length = start + timedelta(hours=HOURS[size] * place), timedelta(hours=HOURS[size])
        local = begin.astimezone(ZoneInfo(zone))
        offset = local.isoformat()[-6:]
        label = local.strftime({"hour": f"%Y-%m-%dT%H{offset}", "day": "%Y-%m-%d", "week": "%G-W%V"}[size])
        alert, status = given.get("alert", False), given.get("status", "drift")
        row = {
            "check_id": self.random.bytes(10).hex(),
            "monitor": "shop",
            "window_label": label,
            "window_size": size,
            "window_start": begin,
            "window_end": begin + length,
            "window_date": local.date(),
            "timezone": zone,
            "revision": 1,
            "cause": "first_check",
            "status": status,
            "alert": alert,
            "message": self.text,
            "warnings": [],
            "alpha": 0.05,
            "alert_reasons": [status.replace("drift", "unusual_drift")] if alert else [],
            "window_closed": True,
            "settings_id": "settings",
            "method_version": 1,
            "run_id": "run",
            "recorded_at": begin + length,
        }
        if status == "drift":
            row |= dict(
                mmd2=self.random.normal(0.03 if alert else 0.002, 0.002),
                p_value=0.001,
                usual_mmd2=0.002,
                alert_threshold=0.01,
                rows_reference=900,
                rows_current=300,
                method="exact",
                **{f"{side}_fingerprint": self.random.bytes(16).hex() for side in SIDES},
            )
        row |= given
        self.add("check_history", **row)
        if status == "drift":
            for segment in (None, *self.segments):
                self._test(row, segment)
        return row

    def save(self, path):
        warehouse = Warehouse(path)
        warehouse.commit(self.rows)
        warehouse.publish()
        return warehouse

    def _test(self, check, segment):
        keys = {"check_id": check["check_id"], "segment": segment}
        for role in ("test", "trend"):
            self.add(
                "estimates",
                **keys,
                estimate_id=self.random.bytes(10).hex(),
                segment_column=segment and "site",
                role=role,
                estimator="unbiased",
                method="exact",
                kernel_id="kernel",
                mmd2=check["mmd2"],
                n_reference=720,
                n_current=240,
                weighting="size",
                weight=180.0,
            )
        counts = {"rows": 300, "set_aside": 60, "used": 240, "unused": 0}
        self.add(
            "permutation_tests",
            **keys,
            status="drift",
            alert=check["alert"],
            permutations=999,
            p_value=0.001,
            p_adjusted=0.001,
            scheme="rows",
            selection="split",
            seed=0,
            statistic=9.0,
            statistic_threshold=1.5,
            null_threshold=0.001,
            **{f"{name}_{side}": n for name, n in counts.items() for side in SIDES},
            statistic_quantiles=sorted(self.random.normal(size=9).tolist()),
            null_quantiles=sorted(self.random.normal(0, 0.001, 9).tolist()),
            **{f"{name}_histogram": self.random.poisson(33, 30).tolist() for name in ("statistic", "null")},
        )
        for rank, place in enumerate(self.random.permutation(len(self.features)), 1):
            alert = check["alert"] and rank == 1
            self.add(
                "feature_history",
                **keys,
                feature=self.features[place],
                rank=rank,
                alert=alert,
                drifted=alert,
                mmd2=self.random.normal(0.05 if alert else 0.002, 0.002),
                p_value=0.001,
                p_adjusted=0.001,
                alert_threshold=self.random.uniform(0.01, 0.02),
                change=self.text if alert else None,
            )
            if segment is None:
                self._profile(check["check_id"], self.features[place])

    def _profile(self, check_id, feature):
        row = {"check_id": check_id, "feature": feature, "kind": "number"}
        row["histogram_labels"] = [f"{edge:.3f} to {edge + 1:.3f}" for edge in self.random.random(13)]
        for side in SIDES:
            row |= {
                f"null_rate_{side}": self.random.random(),
                f"nan_count_{side}": 0,
                f"infinite_count_{side}": 0,
                f"quantiles_{side}": sorted(self.random.random(7).tolist()),
                f"histogram_{side}": (self.random.random(13) / 6.5).tolist(),
            }
        self.add("feature_profiles", **row)
