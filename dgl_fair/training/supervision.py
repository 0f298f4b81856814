"""All that training may know about labels and groups."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.schema import Schema
from ..graph.splits import People, hold_out
from ..options import Options


@dataclass(frozen=True)
class Supervision:
    """Training reads labels from here alone, and a label that a split withholds never gets in."""

    schema: Schema
    rows: NDArray[np.int64]  #: the graph's targets, labelled or not
    train: NDArray[np.int64]  #: the rows whose labels the loss sees
    validation: NDArray[np.int64]  #: the rows whose labels only choose and calibrate the model
    labels: NDArray[np.int32]  #: of every node, but -1 outside `train` and `validation`
    groups: NDArray[np.int32]  #: of every node

    @classmethod
    def of(cls, graph: People, options: Options) -> "Supervision":
        train, validation = hold_out(graph, options.validation_size, options.seed)
        labels = np.full_like(graph.labels, -1)
        for rows in (train, validation):
            labels[rows] = graph.labels[rows]
        return cls(graph.schema, graph.target_rows, train, validation, labels, graph.groups)

    @property
    def digest(self) -> str:
        """A SHA-256 of which nodes play which part."""
        parts: list[Any] = [self.rows, [-1], self.train, [-1], self.validation]
        return hashlib.sha256(np.concatenate(parts).data).hexdigest()
