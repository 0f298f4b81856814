"""Which terms the options ask for, and their weights."""

import torch
from torch import Tensor

from ..objectives.adversary import Adversary
from ..objectives.budget import Budget, Multiplier
from ..objectives.criteria import Rates
from ..objectives.infomax import Infomax
from ..objectives.nifty import Agreement
from ..objectives.penalty import PENALTIES, GroupPenalty
from ..objectives.sparsity import Sparsity
from ..objectives.task import Task
from ..objectives.term import Term
from ..objectives.variance import VariancePrior
from ..options import Options
from .problem import Problem


def loss_terms(
    problem: Problem, options: Options, generator: torch.Generator
) -> dict[str, tuple[float, Term]]:
    """(1 - λ) · [(1 - s) · task + s · NIFTY] + λ · (penalty + sparsity) + the budget's term."""
    share = options.penalty_weight if options.has_penalty else 0.0
    task = (1 - share) * (1 - options.stability)
    terms: dict[str, tuple[float, Term]] = {"task": (task, Task())}
    if options.stability:
        terms["stability"] = (1 - share) * options.stability, Agreement(options.hidden, generator)
    if options.has_penalty:
        gap = PENALTIES[options.penalty](options.epsilon)
        terms["penalty"] = share, GroupPenalty(gap, all_layers=options.penalty_layers == "all")
    if options.has_penalty and options.sparsity:
        terms["sparsity"] = share * options.sparsity, Sparsity()
    if options.has_budget:
        terms["budget"] = 1.0, _multiplier(problem, options)
    if options.adversary:
        adversary = Adversary(
            problem.shape,
            problem.num_groups,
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


def budget_of(options: Options) -> Budget:
    return Budget(options.criterion, options.max_gap, options.min_ratio)


def operating_offset(priors: Tensor, threshold: float | None) -> Tensor:
    """What to add to calibrated logits before choosing the largest.

    Dividing each class's probability by its share gives the best balanced accuracy.
    """
    return -(priors if threshold is None else priors.new_tensor([1 - threshold, threshold])).log()


def group_counts(problem: Problem, options: Options) -> Tensor:
    """`(groups, conditions)`: the training graph's nodes that the criterion counts."""
    rows = problem.graph.target_rows
    labels, groups = (
        torch.from_numpy(c[rows]).long() for c in (problem.labels, problem.graph.groups)
    )
    return Rates(options.criterion, labels, groups, len(problem.priors), problem.num_groups).counts


def _multiplier(problem: Problem, options: Options) -> Multiplier:
    counts, priors = group_counts(problem, options), torch.from_numpy(problem.base_rates).float()
    offset = priors.log() + operating_offset(priors, options.threshold)
    return Multiplier(budget_of(options), counts, offset, options.positive_rate)
