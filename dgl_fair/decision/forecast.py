"""The gap to expect on new people, from held-out decisions on the training graph."""

import math
from typing import Any

import numpy as np

from ..choices import CRITERIA
from ..objectives.budget import FEWEST, Budget
from .uncertainty import GroupRates, gap_interval, lowest_ratio, over, ratio_interval, widest_gap


def forecast(budget: Budget, measured: GroupRates | None) -> dict[str, Any]:
    """What `FairNodeClassifier.forecast_` gives. `measured` is `None` if no node was held out."""
    families = [] if measured is None else _by_family(budget, measured)
    families = [each for each in families if not math.isnan(widest_gap(each.rates))]
    result: dict[str, Any] = {"criterion": budget.criterion, "gap": None, "ratio": None}
    result |= {"interval": [0.0, 1.0], "ratio_interval": [0.0, 1.0]}
    if families:
        result["gap"] = max(widest_gap(each.rates) for each in families)
        result["interval"] = np.max([gap_interval(*each) for each in families], 0).tolist()
    if selected := [each for each in families if not math.isnan(lowest_ratio(each.rates))]:
        result["ratio"] = min(lowest_ratio(each.rates) for each in selected)
        result["ratio_interval"] = np.min([ratio_interval(*each) for each in selected], 0).tolist()
    result["within_budget"] = None
    if budget.max_gap is not None or budget.min_ratio is not None:
        result["within_budget"] = _within(
            budget, result["interval"][1], result["ratio_interval"][0]
        )
    return result | {"sentence": _sentence(budget, result, held_out=measured is not None)}


def measured_gap(budget: Budget, measured: GroupRates) -> float | None:
    """The widest gap within any family, if one has two sets that are large enough."""
    gaps = [widest_gap(family.rates) for family in _by_family(budget, measured)]
    return max((gap for gap in gaps if not math.isnan(gap)), default=None)


def _by_family(budget: Budget, measured: GroupRates) -> list[GroupRates]:
    """The rates of each family's sets. A set with too few nodes has none."""
    families = []
    for family in budget.families.unique():
        members = budget.pooling[budget.families == family].numpy() * measured.counts.T[:, None]
        counts = members.sum(2)
        weights = members * np.asarray(budget.units)
        pooling = over(weights, weights.sum(2, keepdims=True))
        rates = np.einsum("csg,gc->cs", pooling, np.nan_to_num(measured.rates)).clip(0, 1)
        covariance = pooling @ measured.covariance @ pooling.mT
        families.append(
            GroupRates(np.where(counts >= FEWEST, rates, np.nan).T, counts.T, covariance)
        )
    return families


def _within(budget: Budget, gap: float, ratio: float) -> bool:
    return (budget.max_gap is None or gap <= budget.max_gap) and ratio >= (budget.min_ratio or 0)


def _sentence(budget: Budget, result: dict[str, Any], *, held_out: bool) -> str:
    if not held_out:
        return (
            "No node was held out, so nothing can be promised about the gap on new people. Leave "
            "validation_size unset, or audit the model on other nodes."
        )
    if result["gap"] is None:
        return (
            f"The gap on new people cannot be forecast: that needs two groups with {FEWEST} "
            "held-out nodes each."
        )
    low, high = (100 * end for end in result["interval"])
    text = (
        f"On new people, expect a gap of {100 * result['gap']:.1f} points in "
        f"{CRITERIA[budget.criterion].meaning} (95% interval {low:.1f} to {high:.1f})."
    )
    promise = f"a gap of at most {high:.1f} points"
    if budget.min_ratio is not None and result["ratio"] is not None:
        lowest, highest = result["ratio_interval"]
        text += f" Expect a ratio of {result['ratio']:.2f} ({lowest:.2f} to {highest:.2f})."
        promise = f"a ratio of at least {lowest:.2f}"
    if result["within_budget"] is not False:
        return text
    if _within(budget, result["interval"][0], result["ratio_interval"][1]):
        return f"{text} There are too few nodes to promise the budget; they support {promise}."
    return f"{text} Training missed the budget, and this model can only promise {promise}."
