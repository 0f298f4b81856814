"""How much of the group can be read from a representation."""

import warnings
from itertools import combinations

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from ..kernels.standardize import standardize
from ..objectives.wasserstein import wasserstein
from .metrics import Array, auroc

_FEWEST = 10  # nodes of a group
_TRANSPORTED = 256  # nodes of each group


def probe(points: Array, groups: Array, *, linear: bool = True) -> tuple[float, float]:
    """The AUROC and accuracy of a classifier for the group. 0.5 is no leakage.

    It is fitted on every other node of each group and scored on the rest, so the nodes should be
    in random order.
    """
    rows = np.flatnonzero(np.isin(groups, _large_groups(groups)))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    found, codes = np.unique(groups[rows], return_inverse=True)
    if len(found) < 2:
        return np.nan, np.nan
    points = points.astype(float)  # a nearly dead unit's spread may be too small for float32
    scaler = StandardScaler().fit(points[rows[::2]])
    fitted, held = (scaler.transform(points[rows[half::2]]) for half in (0, 1))
    classifier = (
        LogisticRegression(solver="newton-cholesky" if len(found) == 2 else "lbfgs", tol=1e-3)
        if linear
        else MLPClassifier((64,), learning_rate_init=3e-3, max_iter=20, alpha=0.01, random_state=0)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the few passes are the regulariser
        classifier.fit(fitted if linear else fitted.astype(np.float32), codes[::2])
    scores = classifier.predict_proba(held)
    return auroc(labels=codes[1::2], scores=scores), (scores.argmax(1) == codes[1::2]).mean()


def distances(points: Array, groups: Array) -> tuple[float, float]:
    """The exact 2-Wasserstein distance between groups' standardised points, and by chance alone.

    Finite samples are never at distance zero, so the second figure mixes the same nodes at random.
    With more than two groups, both are means over the pairs among the four largest.
    """
    members = [np.flatnonzero(groups == group) for group in _large_groups(groups)[:4]]
    if len(members) < 2:
        return np.nan, np.nan
    scaled, results = standardize(torch.from_numpy(points)[None])[0].double(), []
    for first, second in combinations(members, 2):
        count = min(len(first), len(second), _TRANSPORTED)
        both = scaled[np.concatenate([first[:count], second[:count]])]
        halves = (both[:count], both[count:]), (both[::2], both[1::2])
        results.append([float(wasserstein(*pair).clamp(min=0).sqrt()) for pair in halves])
    between, chance = np.mean(results, 0)
    return between, chance


def _large_groups(groups: Array) -> Array:
    sizes = np.bincount(groups + 1)[1:]
    return np.argsort(-sizes, kind="stable")[: (sizes >= _FEWEST).sum()]
