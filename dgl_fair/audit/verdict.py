"""Whether the budget holds, by a 95% interval that allows for linked nodes."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from ..decision.uncertainty import GroupRates, gap_interval, ratio_interval
from ..graph.schema import Schema
from ..options import Options
from . import metrics
from .figures import compared_rates
from .privacy import Privacy

MET, NOT_MET, UNSURE = "met", "not met", "too few nodes to tell"
NO_BUDGET, ONE_CLASS, UNLIKE = "no budget", "predicts one class", "inputs unlike training"
BREACHES = (NOT_MET, ONE_CLASS, UNLIKE)
_WORST_FIRST = (NOT_MET, UNSURE, MET, NO_BUDGET)
_GROWTHS = np.geomspace(1.1, 10_000, 200)  # the larger audits that are tried for `nodes_needed`

Verdict = dict[str, Any]


def verdict(privacy: Privacy, schema: Schema, trained: Schema, options: Options) -> Verdict:
    """The verdict on the audited graph's groups, and on each of its sensitive columns.

    Args:
        privacy: The audited people.
        schema: The audited graph's, which names their groups.
        trained: The model's. Nothing is met while one of its groups cannot be measured.
        options: They give the budget, its criterion, and whether it is for the intersection.

    Returns:
        The verdict that decides. With several sensitive columns, `attributes` has each column's
        own, `intersection` that of their combinations, and `attribute` names the column that
        decided, if one did.
    """
    present = np.unique(privacy.outcomes.groups[privacy.outcomes.groups < len(schema.groups)])
    expected = trained.groups + [schema.groups[group] for group in present]
    joint = _judge(privacy.by_group(), schema.groups, expected, options)
    if len(schema.sensitive) < 2:
        return joint | {"attribute": None, "attributes": {}, "intersection": None}
    attributes = {}
    for name, values in schema.attributes.items():
        distinct, unions = np.unique(values, return_inverse=True)
        people = privacy.pooled(np.append(unions, len(distinct)))
        expected = trained.attributes.get(name, []) + [values[group] for group in present]
        attributes[name] = _judge(people, distinct.tolist(), expected, options)
    worst = min(attributes, key=lambda name: _badness(attributes[name], options))
    # A column's gap is never wider than the intersection's, but it is shown with fewer people.
    shows_more = attributes[worst]["status"] == NOT_MET != joint["status"]
    deciding = worst if shows_more or not options.intersect else None
    parts = {"attribute": deciding, "attributes": attributes, "intersection": joint}
    return (joint if deciding is None else attributes[deciding]) | parts


def overruled(result: Verdict, status: str) -> Verdict:
    """The verdict with a `status` that holds whatever the gap, so that no part of it is met."""

    def part(own: Verdict) -> Verdict:
        return own | {"status": status} if own["status"] == MET else own

    attributes = {name: part(own) for name, own in result["attributes"].items()}
    intersection = result["intersection"] and part(result["intersection"])
    return result | {"status": status, "attributes": attributes, "intersection": intersection}


def _judge(
    people: metrics.Outcomes, names: list[str], expected: list[str], options: Options
) -> Verdict:
    rates = compared_rates(people, options.criterion)
    gap, ratio = metrics.gap(rates), metrics.ratio(rates)
    measured = {n.casefold() for n, own in zip(names, rates.counts, strict=False) if own.all()}
    unmeasured = [name for name in dict.fromkeys(expected) if name.casefold() not in measured]
    status, nodes_needed = _status(rates, options), None
    if status == MET and unmeasured:
        status = UNSURE
    elif status == UNSURE and not unmeasured:
        nodes_needed = _nodes_needed(rates, len(people.groups), options)
    return {
        "status": status,
        "criterion": options.criterion,
        "max_gap": options.max_gap,
        "min_ratio": options.min_ratio,
        "gap": gap.value,
        "interval": gap.interval,
        "ratio": ratio.value,
        "ratio_interval": ratio.interval,
        "unmeasured": unmeasured,
        "nodes_needed": nodes_needed,
    }


def _status(rates: GroupRates, options: Options) -> str:
    """Met if each whole interval is within the budget, and not met if one is wholly outside."""
    excesses = []
    if options.max_gap is not None:
        excesses.append(np.subtract(gap_interval(*rates), options.max_gap))
    if options.min_ratio is not None:
        excesses.append(np.subtract(options.min_ratio, ratio_interval(*rates)))
    if not excesses:
        return NO_BUDGET
    if any(excess.min() > 0 for excess in excesses):
        return NOT_MET
    return MET if all(excess.max() <= 0 for excess in excesses) else UNSURE


def _badness(result: Verdict, options: Options) -> tuple[int, float]:
    """A key that sorts the worst verdict first."""
    by_ratio = options.max_gap is None and options.min_ratio is not None
    room = result["ratio"] if by_ratio else -result["gap"]
    return _WORST_FIRST.index(result["status"]), np.nan_to_num(room, nan=np.inf)


def _nodes_needed(found: GroupRates, nodes: int, options: Options) -> int | None:
    """How many nodes would settle the verdict at the same rates, to two digits."""

    def settles(times: float) -> bool:
        larger = GroupRates(found.rates, found.counts * times, found.covariance / times)
        return _status(larger, options) != UNSURE

    place = bisect_left(_GROWTHS.tolist(), True, key=settles)
    if place == len(_GROWTHS):
        return None
    count = _GROWTHS[place] * nodes
    unit = 10 ** max(int(math.log10(count)) - 1, 0)
    return math.ceil(count / unit) * unit
