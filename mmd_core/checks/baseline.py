"""A baseline: all that is fitted once per reference, so that its windows' trend estimates compare."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from pydantic import TypeAdapter

from mmd_core.batches.batch import Batch
from mmd_core.batches.columns import Feature
from mmd_core.batches.selections import Selection
from mmd_core.checks.sides import side_of
from mmd_core.config.monitors import Monitor
from mmd_core.config.settings import content_id
from mmd_core.errors import InsufficientDataError
from mmd_core.stats.arrays import take
from mmd_core.stats.dependence import fitted_block_rows, ideal_block_rows, serial_warning
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.procedure import Procedure
from mmd_core.stats.splitting import cutoff

NOTHING_SET_ASIDE = -1.0


@dataclass(frozen=True)
class Baseline:
    """A row whose key is at or below `cutoff` is set aside for selection, on either side.

    A `provisional` one was fitted on a trailing reference that was still filling up, and is not kept.
    """

    features: tuple[Feature, ...]
    known_columns: tuple[str, ...]
    encoding: Encoding
    cutoff: float
    block_rows: int | None
    warnings: tuple[str, ...]
    provisional: bool = False

    @property
    def fitted_nothing(self) -> bool:
        return self.cutoff == NOTHING_SET_ASIDE

    @cached_property
    def definition(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @cached_property
    def encoding_id(self) -> str:
        return content_id(self.definition)

    @cached_property
    def geometry_id(self) -> str:
        """The same for baselines under which a kernel measures the same thing."""
        if self.fitted_nothing:
            return content_id([(feature.name, feature.kind) for feature in self.features])
        return content_id(json.loads(self.definition)["encoding"])


def load_baseline(definition: str) -> Baseline:
    return TypeAdapter(Baseline).validate_python(json.loads(definition))


def fit_baseline(
    monitor: Monitor, procedure: Procedure, reference: Selection, sample: Batch | None, doubt: str | None
) -> Baseline:
    """`sample` holds set-aside rows of a reference that is too large to load. `doubt` is the survey's."""
    independent = not (monitor.cluster_column or monitor.pair_column or monitor.time_block)
    warnings = [doubt] if independent else []
    block_rows, limit = None, monitor.selection_fraction
    if sample is None:
        batch = reference.load()
        if monitor.time_block == "auto":
            usual_rows = int(np.median(np.unique(batch.periods, return_counts=True)[1]))
            block_rows, shortened = fitted_block_rows(ideal_block_rows(batch.columns), usual_rows)
            warnings.append(shortened)
        elif isinstance(monitor.time_block, int):
            block_rows = monitor.time_block
        side = side_of(batch, monitor, block_rows, NOTHING_SET_ASIDE)
        limit = 1.0 if procedure.fits_nothing else cutoff(side.keys, monitor.selection_fraction)
        rows, in_time_order = take(side.columns, side.keys <= limit), batch.columns
    else:
        rows, in_time_order = sample.columns, next(reference.chunks())[0].columns
    if independent:
        warnings.append(serial_warning(in_time_order))
    if not len(next(iter(rows.values()))):
        raise InsufficientDataError(
            "The reference has too few independent rows to set any aside for choosing a kernel. Lengthen it."
        )
    reading = reference.extract.reading
    limit = NOTHING_SET_ASIDE if procedure.fits_nothing else limit
    known = tuple(sorted(set(reading.known_columns)))
    return Baseline(
        reading.features, known, procedure.fit(rows), limit, block_rows, tuple(filter(None, warnings))
    )
