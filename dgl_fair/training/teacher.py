"""A linear model of the label, which the network imitates where labels are few.

A network can fit a hundred labels in many ways, and what it then says of other nodes is partly
chance. A ridge regression is steadier, and gives every group the same mean score once their
directions are erased from its inputs. It only guides training, and is not saved.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..decision.erasure import fit_eraser
from ..decision.ranking import area_under_roc
from ..options import Options
from .members import Members
from .ridge import MOST_NODES, member_weights
from .supervision import Supervision

#: The network trains alone for so many steps, and then shows whether it needs a teacher.
TRIAL_STEPS = 45
_CLEAR_LEAD = 0.03  # in AUROC
_MOST_LABELS = 400
_RIDGE, _WEIGHT_IN_LABELS = 200.0, 1000.0
_LIMIT = 3.0  # standard deviations of an input


class Teacher(NamedTuple):
    places: NDArray[np.int32]  #: each target's row of `logits`
    #: `(rows, members, classes)`, each fitted without the member's fold.
    logits: NDArray[np.float32]
    weight: float  #: of imitating it, where the task's is 1
    auroc: float  #: on held-out labels

    def is_outdone_by(self, auroc: float) -> bool:
        """Whether a network with this held-out AUROC has found more than a linear model can."""
        return auroc > self.auroc + _CLEAR_LEAD


def wants_teacher(known: Supervision, options: Options) -> bool:
    """It knows no criterion but parity, and no sample weights."""
    fits_the_aim = options.has_budget and options.criterion == "parity"
    few = len(known.train) <= _MOST_LABELS and len(known.rows) <= MOST_NODES
    return fits_the_aim and few and known.num_members > 1 and known.sample_weights is None


def fit_teacher(
    known: Supervision, folds: NDArray[np.int8], members: Members, inputs: Tensor
) -> Teacher:
    """From the `ridge_inputs` of `known.rows`, and each node's fold."""
    places = np.full(len(known.groups), -1, np.int32)
    places[known.rows] = np.arange(len(known.rows))
    inputs, groups = inputs.clamp(-_LIMIT, _LIMIT), torch.from_numpy(known.groups[known.rows])
    if eraser := fit_eraser(inputs, groups.long(), head=torch.zeros(inputs.shape[1], 1)):
        inputs = eraser(inputs)

    # To first order, a class's logit is its chance over its base rate, less 1.
    truth = torch.eye(len(known.priors))[known.labels[known.train]]
    labelled = inputs[places[known.train]]
    inputs, labelled = inputs - labelled.mean(0), labelled - labelled.mean(0)
    fits = members.fitting[folds[known.train].astype(np.int64)] > 0
    weights = member_weights(labelled, truth / truth.mean(0) - 1, fits, _RIDGE)
    logits = torch.einsum("ni,mic->nmc", inputs, weights).numpy()

    judged = np.concatenate([known.train, known.validation])
    judging = members.judging.numpy()[folds[judged]]
    held_out = np.einsum("nmc,nm->cn", logits[places[judged]], judging)
    auroc = area_under_roc(held_out, known.labels[judged]) or 0.0
    return Teacher(places, logits, _WEIGHT_IN_LABELS / len(known.train), auroc)
