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
    score = scores[:, 1] if binary else scores[np.arange(len(chosen)), chosen]
    each = [] if binary else [pl.Series(f"score_{n}", scores[:, k]) for k, n in enumerate(classes)]
    prediction = pl.Series("prediction", classes)[chosen]
    return pl.DataFrame([pl.Series("id", ids), pl.Series("score", score), prediction, *each])
