"""From a graph's features to the network's input, by statistics of the training graph alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import InputError
from .graph import Graph

_MOST_ROWS = 200_000  # beyond these, a mean and a deviation gain nothing


@dataclass(frozen=True)
class Encoding:
    #: How each column of a table becomes numbers, or `None` where the features are an array.
    columns: list[dict[str, Any]] | None
    mean: list[float]
    deviation: list[float]
    #: How many groups the model is told apart, or 0 where it does not see them.
    groups: int

    @classmethod
    def fit(
        cls, graph: Graph, *, sensitive_input: bool = False, standardize: bool = True
    ) -> "Encoding":
        rows = graph.target_rows
        if len(rows) > _MOST_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
        sample, columns = graph.features[rows], None
        if not isinstance(sample, np.ndarray):
            from .table_encoding import encode_columns, fit_columns

            columns = fit_columns(sample, center=standardize)
            sample = encode_columns(sample, columns, spare=0)
        if not sample.shape[1]:
            raise InputError(
                "No feature is left besides the id, the label and the sensitive attribute. Add a "
                "column, or name one that was left out with --categorical."
            )
        mean, deviation = np.zeros(sample.shape[1]), np.ones(sample.shape[1])
        if standardize:
            mean, deviation = _moments(sample)
        groups = len(graph.schema.groups) if sensitive_input else 0
        return cls(columns, mean.tolist(), deviation.tolist(), groups)

    @property
    def sensitive_width(self) -> int:
        """The input ends with one 0/1 column for two groups, or one for each of more."""
        return 1 if self.groups == 2 else self.groups

    @property
    def width(self) -> int:
        return len(self.mean) + self.sensitive_width

    def transform(self, graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
        """`(nodes, width)` values, and the scale and shift that make them the network's input."""
        features, spare = graph.features, self.sensitive_width
        if isinstance(features, np.ndarray):
            if self.columns is not None or features.shape[1] != len(self.mean):
                raise self._mismatch(f"an array of {features.shape[1]} features")
            values = np.pad(features, ((0, 0), (0, spare))) if spare else features
        else:
            from .table_encoding import encode_columns

            if self.columns is None:
                raise self._mismatch("a table")
            values = encode_columns(features, self.columns, spare)
        if spare:
            if not graph.schema.sensitive:
                raise InputError("This model takes the sensitive attribute as an input. Add it.")
            values[:, -spare:] = self.indicators(graph.groups)
        scale = 1 / np.array(self.deviation + [1] * spare)
        shift = -np.array(self.mean + [0] * spare) * scale
        return torch.from_numpy(values), torch.tensor(scale).float(), torch.tensor(shift).float()

    def indicators(self, groups: NDArray[np.int32]) -> NDArray[np.float32]:
        """The sensitive columns. A node of unknown group belongs equally to each."""
        table = np.vstack([np.eye(self.groups), np.full(self.groups, 1 / self.groups)])
        known = np.where(groups < self.groups, groups, -1)
        return table[:, -self.sensitive_width :].astype(np.float32)[known]

    def _mismatch(self, given: str) -> InputError:
        own = "a table" if self.columns is not None else f"an array of {len(self.mean)} features"
        return InputError(f"The model was trained on {own}, but this graph has {given}.")


def _moments(sample: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any]]:
    mean = sample.mean(0, dtype=np.float64)
    centered = sample - mean.astype(np.float32)
    deviation = np.sqrt(np.einsum("ij,ij->j", centered, centered, dtype=np.float64) / len(sample))
    # Dividing an indicator by its deviation would make a rare value a huge one.
    indicator = ((sample == 0) | (sample == 1)).all(0)
    return mean, np.where(indicator | (deviation == 0), 1, deviation)
