"""How well scores rank the labels, quickly enough for every check during training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def area_under_roc(scores: NDArray[Any], labels: NDArray[Any]) -> float | None:
    """For `(classes, nodes)` scores: each class against the rest, averaged. `None` if only one."""
    areas = []
    for own in range(1 if len(scores) == 2 else 0, len(scores)):
        members, others = (np.sort(scores[own][side]) for side in (labels == own, labels != own))
        if len(members) and len(others):
            beaten = others.searchsorted(members, "left") + others.searchsorted(members, "right")
            areas.append(beaten.mean() / 2 / len(others))
    return float(np.mean(areas)) if areas else None
