"""Which terms the options ask for, and their weights."""

import numpy as np
import torch

from ..decision.operating_point import threshold_offset
from ..objectives.adversary import Adversary
from ..objectives.imitation import Imitation
from ..objectives.infomax import Infomax
from ..objectives.multiplier import Multiplier
from ..objectives.nifty import Agreement
from ..objectives.penalty import PENALTIES, GroupPenalty
from ..objectives.score_stability import ScoreStability
from ..objectives.sparsity import Sparsity
from ..objectives.term import Term
from ..objectives.variance import VariancePrior
from ..options import Options
from .problem import Problem

_PLENTY = 30_000  # labels for each numeric input, from which the weight decay is as given
_HALF_STRENGTH = 2000  # nodes of the second largest group


def task_weight(problem: Problem, options: Options) -> float:
    """The weight of the cross-entropy, which the head computes. See `loss_terms`."""
    return (1 - _penalty_weight(problem, options)) * (1 - options.stability)


def loss_terms(
    problem: Problem, options: Options, generator: torch.Generator
) -> dict[str, tuple[float, Term]]:
    """Each term besides the task, with its weight in the loss:

    (1 - λ) · [(1 - s) · task + s · (NIFTY + scores)] + λ · (penalty + sparsity) + the budget's term
    """
    penalty_weight, task = _penalty_weight(problem, options), task_weight(problem, options)
    terms: dict[str, tuple[float, Term]] = {}
    stability = (1 - penalty_weight) * options.stability
    if stability:
        terms["stability"] = stability, Agreement(problem.shape.hidden, generator)
    if stability and options.score_stability:
        terms["score_stability"] = stability * options.score_stability, ScoreStability()
    if options.has_penalty:
        gap = PENALTIES[options.penalty](options.epsilon)
        terms["penalty"] = (
            penalty_weight,
            GroupPenalty(gap, all_layers=options.penalty_layers == "all"),
        )
    if options.has_penalty and options.sparsity:
        terms["sparsity"] = penalty_weight * options.sparsity, Sparsity()
    if options.has_budget:
        terms["budget"] = 1.0, _multiplier(problem, options)
    if problem.teacher:
        terms["teacher"] = task * problem.teacher.weight, Imitation()
    if options.adversary:
        adversary = Adversary(
            problem.shape,
            problem.known.num_groups,
            adversary=options.adversary,
            covariance=4.0,
            generator=generator,
        )
        terms["adversary"] = task, adversary
    if options.backbone == "infomax":
        terms["infomax"] = task, Infomax(options.hidden, options.seed, generator)
    if options.backbone == "gaussian":
        terms["variance"] = 5e-4 * task, VariancePrior()
    return terms


def weight_decay(problem: Problem, options: Options) -> float:
    """With cross-fitting, the decay grows as the labels for each number get fewer."""
    if problem.members.count == 1:
        return options.weight_decay
    scarcity = _PLENTY * max(problem.encoding.num_numbers, 16) / len(problem.known.train)
    # Each member has only its fraction of the loss, so the decay is divided alike.
    return options.weight_decay * max(scarcity, 1) ** 0.5 / problem.members.count


def _penalty_weight(problem: Problem, options: Options) -> float:
    """λ. With cross-fitting it shrinks for small groups, whose distributions are mostly noise."""
    if not options.has_penalty:
        return 0.0
    if problem.members.count == 1:
        return options.penalty_weight
    second_largest = np.sort(problem.known.group_sizes)[-2]
    return options.penalty_weight * float(second_largest / (second_largest + _HALF_STRENGTH))


def _multiplier(problem: Problem, options: Options) -> Multiplier:
    known, base_rates = problem.known, torch.from_numpy(problem.known.base_rates).float()
    offset = base_rates.log() + threshold_offset(base_rates, options.threshold)
    multiplier = Multiplier(
        problem.budget,
        problem.group_counts,
        offset,
        options.positive_rate,
        problem.members.count,
        problem.measured_counts,
    )
    # Until there are decisions to go by, the labels tell which groups differ.
    rates = problem.rates(known.train)
    labels = torch.eye(len(base_rates))[known.labels[known.train]]
    multiplier.steer(problem.budget.worth_steering(rates(labels), rates.counts))
    return multiplier
