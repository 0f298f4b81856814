"""Erase the groups' directions from an embedding in closed form, leaving every score as it is.

This is least-squares concept erasure (Belrose et al., 2023), applied to the part of the embedding
that the logits do not explain. Afterwards the groups' means differ only as their scores do, so a
linear probe can read no more of the group than the scores give away.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ..objectives.budget import FEWEST

_RIDGE = 1e-4  # of the mean variance: a direction with less is flat
_RARELY = 0.02  # a unit that is active for fewer of the nodes is switched off


class Eraser(NamedTuple):
    """An affine map of the embedding that leaves its mean where it is."""

    mean: Tensor  #: `(hidden,)`
    matrix: Tensor  #: `(hidden, hidden)`

    def __call__(self, embedding: Tensor) -> Tensor:
        mean, matrix = (part.to(embedding.device) for part in self)
        return (embedding - mean) @ matrix + mean


def fit_eraser(embedding: Tensor, groups: Tensor, head: Tensor) -> Eraser | None:
    """From `(nodes, hidden)` embeddings, their groups, and the `(hidden, classes)` head.

    There is nothing to erase without two groups of ten nodes.
    """
    sizes = torch.bincount(groups + 1, minlength=2)[1:]
    if (sizes >= FEWEST).sum() < 2:
        return None
    usable = (groups >= 0) & (sizes[groups] >= FEWEST)
    embedding, members = embedding[usable], one_hot(groups[usable], len(sizes)).float()
    mean = embedding.mean(0)
    centered = embedding - mean
    head = head.double() - head.double().mean(1, keepdim=True)  # a common shift changes no score
    covariance = (centered.T @ centered).double() / len(centered)
    pruning = _pruning(embedding, covariance, head)
    covariance = pruning.T @ covariance @ pruning
    directions = (members.T @ centered).double() @ pruning / len(centered)

    identity = torch.eye(len(mean), dtype=torch.float64)
    by_logits = torch.linalg.pinv(head.T @ covariance @ head, rtol=1e-10) @ head.T @ covariance
    residual = identity - head @ by_logits  # to the part of an embedding that changes no score
    directions = directions @ residual
    ridge = (_RIDGE * covariance.diagonal().mean() + 1e-12) * identity
    whitened = torch.linalg.solve(covariance + ridge, directions.T)
    amounts = residual @ whitened @ torch.linalg.pinv(directions @ whitened, rtol=1e-5)
    return Eraser(mean, (pruning @ (identity - amounts @ directions)).float())


def _pruning(embedding: Tensor, covariance: Tensor, head: Tensor) -> Tensor:
    """A map that drops rare units and flat directions, and hands their part in the scores on.

    Either is the same for nearly everyone, so after erasure it would show just what was erased.
    """
    kept = ((embedding > embedding.amin(0)).float().mean(0) > _RARELY).double()[:, None]
    variances, directions = torch.linalg.eigh(kept * covariance * kept.T)
    main = kept * directions[:, variances > _RIDGE * variances.mean()]
    projected = main @ (main.T @ head)
    pruning = main @ main.T + (head - projected) @ torch.linalg.pinv(projected, rtol=1e-10)
    enough_kept = torch.allclose(pruning @ head, head)
    return pruning if enough_kept else torch.eye(len(kept), dtype=torch.float64)
