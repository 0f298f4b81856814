"""The plain form of a graph's features: indicators for categories, and standardised numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .features import as_table
from .schema import Schema

if TYPE_CHECKING:
    from .features import Features

_MOST_ROWS = 200_000  # beyond these, a mean and a deviation gain nothing
_MOST_CELLS = 1 << 25


class Scaling(NamedTuple):
    #: How each column of a table becomes numbers, or `None` where the features are an array.
    columns: list[dict[str, Any]] | None
    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]

    @classmethod
    def fit(
        cls, features: Features, schema: Schema, rows: NDArray[np.int64], *, center: bool = True
    ) -> Scaling:
        """Measure these rows, or a sample of them where they are very many."""
        most = min(_MOST_ROWS, _MOST_CELLS // (features.shape[1] + 1))
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        sample, columns = features[rows], None
        if schema.features:
            from .columns import encode_columns, fit_columns

            table = as_table(sample, schema.features)
            columns = fit_columns(table, center=center)
            sample = encode_columns(table, columns)
        assert isinstance(sample, np.ndarray)
        return cls(columns, *_moments(sample))


class TrainingRows(NamedTuple):
    """The rows from which a scaling learns its categories, means and deviations."""

    features: Features
    schema: Schema
    rows: NDArray[np.int64]


def scaled_features(
    features: Features, schema: Schema, training: TrainingRows
) -> NDArray[np.float32]:
    """A table's columns as numbers, standardised on `training`. An array is returned as it is."""
    if not schema.features:
        return np.asarray(features)
    from .columns import encode_columns

    columns, mean, deviation = Scaling.fit(training.features, training.schema, training.rows)
    values = np.ascontiguousarray(
        encode_columns(as_table(features, schema.features), columns or [])
    )
    return values * (1 / deviation).astype(np.float32) - (mean / deviation).astype(np.float32)


def _moments(sample: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any]]:
    mean = sample.mean(0, dtype=np.float64)
    centered = sample - mean.astype(np.float32)
    deviation = np.sqrt(np.einsum("ij,ij->j", centered, centered, dtype=np.float64) / len(sample))
    # Dividing an indicator by its deviation would make a rare value a huge one.
    indicator = ((sample == 0) | (sample == 1)).all(0)
    return mean, np.where(indicator | (deviation == 0), 1, deviation)
