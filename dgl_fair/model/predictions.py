"""The frame in which users get scores."""

from typing import Any

import numpy as np
import polars as pl
from torch import Tensor

from .model import Model


def predictions(model: Model, ids: Any, logits: Tensor) -> pl.DataFrame:
    """`id`, `score` and `prediction`, and with more than two classes a score for each."""
    (scores, chosen), classes = model.decide(logits), model.schema.classes
    binary = len(classes) == 2
    return pl.DataFrame(
        {
            "id": ids,
            "score": scores[:, 1] if binary else scores[np.arange(len(chosen)), chosen],
            "prediction": pl.Series(classes)[chosen],
            **{f"score_{name}": scores[:, k] for k, name in enumerate(classes) if not binary},
        }
    )
