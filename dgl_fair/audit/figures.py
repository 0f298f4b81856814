"""The report's figures for everyone together and for each group, as far as privacy allows."""

from typing import Any

import numpy as np

from ..choices import CRITERIA
from ..decision.uncertainty import GroupRates
from ..graph.schema import FEWEST_PEOPLE
from . import metrics
from .metrics import Figure, Outcomes
from .privacy import Privacy

#: With more of a group's labels hidden than this, the rest would misstate these figures.
_MOST_HIDDEN, _NEED_ALL_LABELS = 0.05, ("accuracy", "f1")


def compared_rates(outcomes: Outcomes, criterion: str) -> GroupRates:
    """The rates that a criterion compares, without the last group: the people of unknown group."""
    known = np.where(outcomes.groups == outcomes.num_groups - 1, -1, outcomes.groups)
    return outcomes._replace(groups=known).rates(criterion)


def overall_figures(privacy: Privacy) -> dict[str, Figure]:
    """The accuracy of everyone together, and the gaps between the groups, by name."""
    rates = {criterion: compared_rates(privacy.by_group(), criterion) for criterion in CRITERIA}
    gaps = {f"{criterion}_gap": metrics.gap(own) for criterion, own in rates.items()}
    (accuracy,) = metrics.accuracy_figures(privacy.overall())
    return accuracy | gaps | {"selection_ratio": metrics.ratio(rates["parity"])}


def brief_figures(outcomes: Outcomes, names: tuple[str, ...]) -> dict[str, float]:
    """Some of `overall_figures`, without their intervals."""
    found = overall_figures(Privacy(outcomes._replace(clusters=None)))
    return {name: found[name].value for name in names}


def as_keys(figures: dict[str, Figure]) -> dict[str, Any]:
    """Figures as a report holds them: each value under its name, and then all `intervals`."""
    values = {name: figure.value for name, figure in figures.items()}
    return values | {"intervals": {name: figure.interval for name, figure in figures.items()}}


def group_figures(privacy: Privacy, names: list[str]) -> dict[str, dict[str, Any]]:
    """A row for each of the named groups that has nodes. A tiny group's has only its size."""
    everyone, shown = privacy.outcomes, privacy.by_group()
    rates = compared_rates(shown._replace(clusters=None), "parity").rates
    highest = np.fmax.reduce(rates)
    rows = {}
    for group, (name, figures) in enumerate(
        zip(names, metrics.accuracy_figures(shown), strict=False)
    ):
        size, members = (everyone.groups == group).sum(), shown.take(shown.groups == group)
        if not size:
            continue
        labelled = (everyone.labels[everyone.groups == group] >= 0).sum()
        if (members.labels >= 0).sum() < (1 - _MOST_HIDDEN) * labelled:
            figures |= dict.fromkeys(_NEED_ALL_LABELS, Figure(np.nan, (np.nan, np.nan)))
            members = members._replace(labels=np.full_like(members.labels, -1))
        chosen = np.bincount(members.predictions, members.weights, shown.num_classes)
        ratios = rates[group, highest > 0] / highest[highest > 0]
        rows[name] = as_keys(figures) | {
            "nodes": size,
            "known": group < shown.num_groups - 1,
            "selection_ratio": ratios.min() if len(ratios) else None,
            "class_rates": chosen / chosen.sum() if size >= FEWEST_PEOPLE else [None] * len(chosen),
            "calibration": metrics.calibration(members),
        }
    return rows
