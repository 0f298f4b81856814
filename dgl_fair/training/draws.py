"""All that the host decides about a step: its seeds and its random numbers."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..objectives.nifty import Views
from ..options import Options
from ..sampling.seeds import SeedBatches
from .members import FITTED_BY_NONE
from .problem import Problem

#: The weights' running average is over this fraction of the steps so far, up to so many.
_AVERAGED, _LONGEST_AVERAGE = 0.125, 100
_FIRST_RATE, _LAST_RATE = 4.0, 0.4  # times `learning_rate`
_HALVING_STEPS = 50
#: The budget's multipliers slow down too, or the gap would swing and unsettle the network.
_AGILE_STEPS, _LEAST_AGILITY = 100, 0.1


class Draw(NamedTuple):
    """Its shapes are the same every step. `Batch` describes the fields that it shares."""

    nodes: Tensor
    key: Tensor  #: fixes the sample of neighbours
    labels: Tensor
    groups: Tensor
    #: `(views, seeds, members)`: weights in the task loss, in which each class counts equally.
    weights: Tensor
    fitting: Tensor
    judging: Tensor
    belonging: Tensor
    agility: Tensor
    taught: Tensor
    learning_units: Tensor  #: see `Members`
    noise: Tensor  #: NIFTY's scale, shift and noise for each view
    rate: Tensor  #: the learning rate
    pace: Tensor  #: how far the running average moves


class Draws:
    """Gives each step's `Draw`, and where each group's seeds begin in it.

    They depend only on the seed and the step's number, so a resumed run repeats them.
    """

    def __init__(self, problem: Problem, options: Options, views: Views) -> None:
        self.problem, self.options, self.views = problem, options, views
        known = problem.known
        fitted = known.rows[problem.folds[known.rows] != FITTED_BY_NONE]
        self.seeds = SeedBatches(
            known.train,
            fitted[known.labels[fitted] < 0],
            known.groups,
            num_groups=known.num_groups,
            size=options.batch_size,
            balance=options.has_penalty or options.has_budget,
            seed=options.seed,
            sample_weights=known.sample_weights,
        )
        self.view_weights = self._view_weights()[:, None, None]
        self.class_weights = (1 / (problem.shape.classes * known.priors)).astype(np.float32)

    def __call__(self, step: int, turn: int) -> tuple[Draw, list[int]]:
        """`turn` counts the batches of all ranks, and `step` those of one."""
        known, members, options = self.problem.known, self.problem.members, self.options
        nodes, bounds, weights = self.seeds[turn]
        key = hash((options.seed, turn)) % 2**62
        labels, folds = known.labels[nodes].astype(np.int64), self.problem.folds[nodes]
        fitting = members.fitting.numpy()[folds]
        noise = self.views.draw(np.random.default_rng(key)) if options.stability else ()
        belonging = self._belonging(nodes, bounds, fitting) if options.has_budget else ()
        teacher = self.problem.teacher
        taught = teacher.logits[teacher.places[nodes]] if teacher else ()
        parts = {
            "nodes": nodes,
            "key": key,
            "labels": labels,
            "groups": known.groups[nodes].astype(np.int64),
            "weights": self.view_weights
            * (weights * self.class_weights[labels])[:, None]
            * fitting,
            "fitting": fitting,
            "judging": members.judging.numpy()[folds],
            "belonging": np.asarray(belonging, np.float32),
            "agility": np.full(1, max(1 / (1 + step / _AGILE_STEPS), _LEAST_AGILITY), np.float32),
            "taught": np.asarray(taught, np.float32),
            "learning_units": members.learning_units.numpy()[folds if members.count > 1 else []],
            "noise": np.asarray(noise, np.float32),
            "rate": np.float32(options.learning_rate * self._schedule(step)),
            "pace": np.float32(1 / min(1 + step * _AVERAGED, _LONGEST_AVERAGE)),
        }
        return Draw(**{name: torch.from_numpy(np.asarray(p)) for name, p in parts.items()}), bounds

    def _schedule(self, step: int) -> float:
        """Cross-fitting starts with large steps, which then shrink so that their noise does too."""
        if self.problem.members.count == 1:
            return 1.0
        return max(_FIRST_RATE / (1 + step / _HALVING_STEPS), _LAST_RATE)

    def _view_weights(self) -> NDArray[np.float32]:
        """What each view counts for in the task loss.

        Every view has the same labels. A counterfactual view, which is the third, counts as much as
        the other two together, so that nothing is gained by looking at the group.
        """
        if not self.options.stability:
            return np.ones(1, np.float32)
        return np.array([0.25, 0.25, 0.5] if self.views.sensitive else [0.5, 0.5], np.float32)

    def _belonging(
        self, nodes: NDArray[np.int32], bounds: list[int], fitting: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        """The weights undo the batch's quotas for the groups. An unknown group has none."""
        known, propensity = self.problem.known, self.problem.propensity
        groups = known.groups[nodes]
        if propensity is None:
            chances = np.eye(known.num_groups, dtype=np.float32)[groups][:, None]
        else:
            chances = propensity.chances[propensity.places[nodes]]
        sizes = known.group_weights * (known.group_sizes.sum() / known.group_weights.sum())
        nodes_a_seed = np.append(sizes / np.diff(bounds).clip(min=1), 0)
        return (nodes_a_seed[groups, None] * fitting)[:, :, None] * chances
