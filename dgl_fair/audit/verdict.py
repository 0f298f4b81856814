"""Whether the budget holds, by a 95% interval on the gap."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..choices import CRITERIA
from ..options import Options
from .metrics import Array, compared, gap_and_ratio

MET, NOT_MET, UNSURE = "met", "not met", "too few nodes to tell"
NO_BUDGET, ONE_CLASS = "no budget", "predicts one class"


def verdict(counts: Array, options: Options) -> dict[str, Any]:
    """Met if the whole interval is within the budget, and not met if all of it is outside.

    The interval covers every pair of groups at once: Newcombe's interval for each difference of
    rates, widened by Bonferroni's rule. Unlike a bootstrap of an absolute value, it can hold zero.
    """
    gap, ratio = gap_and_ratio(counts, options.criterion)
    result = {
        "criterion": options.criterion,
        "max_gap": options.max_gap,
        "min_ratio": options.min_ratio,
        "gap": float(gap),
        "ratio": float(ratio),
        "interval": [np.nan, np.nan],
        "nodes_needed": None,
    }
    hits, sizes = compared(counts, options.criterion)
    defined = not np.isnan(gap)
    if defined:
        result["interval"] = np.clip(_excess(hits, sizes, 1.0), 0, 1).tolist()
    if np.count_nonzero(counts.sum((0, 1))) == 1 and counts.sum() >= 30:
        return result | {"status": ONE_CLASS}
    if not options.has_budget:
        return result | {"status": NO_BUDGET}
    status = _status(hits, sizes, options) if defined else UNSURE
    if defined and status == UNSURE:
        for times in np.geomspace(1.1, 10_000, 200):
            if _status(hits * times, sizes * times, options) != UNSURE:
                result["nodes_needed"] = _rounded_up(times * counts.sum())
                break
    return result | {"status": status}


def _status(hits: Array, sizes: Array, options: Options) -> str:
    bounds = []
    if options.max_gap is not None:
        bounds.append(_excess(hits, sizes, 1.0) - options.max_gap)
    if options.min_ratio is not None:
        bounds.append(_excess(hits, sizes, options.min_ratio))
    low, high = np.max(bounds, 0)
    return MET if high <= 0 else NOT_MET if low > 0 else UNSURE


def _excess(hits: Array, sizes: Array, factor: float) -> Array:
    """An interval for the largest factor · rate(a) - rate(b) over groups a ≠ b and conditions."""
    groups, conditions = hits.shape
    z = -ndtri(0.025 / (conditions * math.comb(groups, 2)))
    rates = hits / sizes
    middle = (hits + z**2 / 2) / (sizes + z**2)  # Wilson's interval
    reach = z * np.sqrt(hits * (1 - rates) + z**2 / 4) / (sizes + z**2)
    below, above = rates - (middle - reach), (middle + reach) - rates
    difference, pairs = factor * rates[:, None] - rates, ~np.eye(groups, dtype=bool)
    low = difference - np.hypot(factor * below[:, None], above)
    high = difference + np.hypot(factor * above[:, None], below)
    return np.array([low[pairs].max(), high[pairs].max()])


def _rounded_up(count: float) -> int:
    unit = 10 ** max(int(math.log10(count)) - 1, 0)
    return math.ceil(count / unit) * unit


def sentence(result: dict[str, Any]) -> str:
    """The verdict for someone who is not a specialist."""
    what = CRITERIA[result["criterion"]].meaning
    if result["status"] == ONE_CLASS:
        return (
            "The model gives everyone the same answer. That is of no use, and it is not fairness."
        )
    if result["gap"] is None:
        return "The gap cannot be measured here: it needs two groups, each with nodes that count."
    low, high = (100 * end for end in result["interval"])
    text = (
        f"The gap in {what} is {100 * result['gap']:.1f} points, and between {low:.1f} and "
        f"{high:.1f} allowing for chance."
    )
    if result["max_gap"] is not None:
        text += f" The budget is {100 * result['max_gap']:g} points."
    if result["min_ratio"] is not None and result["ratio"] is not None:
        text += f" The lowest rate is {result['ratio']:.2f} of the highest"
        text += f", and must be {result['min_ratio']:g}."
    if result["nodes_needed"]:
        text += f" At these rates, about {result['nodes_needed']:,} nodes would settle it."
    return text
