"""How figures are named and written, in the terminal and on the page."""

from collections.abc import Sequence
from datetime import date, timedelta

HEADLINES = {
    "auroc": "AUROC",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "positive_rate": "Positive rate",
    "parity_gap": "Parity gap",
    "opportunity_gap": "Opportunity gap",
    "selection_ratio": "Ratio of selection rates",
    "leakage_auroc": "Leakage of the group (50 is none)",
    "unfairness": "Unfairness (flipped group)",
    "instability": "Instability (noisy inputs)",
}
_MOST_LISTED = 5


def percent(value: float | None) -> str:
    """A fraction in percent, without the sign."""
    return "n/a" if value is None else f"{100 * value:.1f}"


def span(interval: Sequence[float | None] | None) -> str:
    """An interval in percent, or nothing if it is undefined."""
    return " to ".join(map(percent, interval)) if interval and None not in interval else ""


def number(value: float | None) -> str:
    """A value in a column's own unit, to three digits or to the nearest whole number."""
    return "n/a" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def column_mean(value: float | None, kind: str = "number") -> str:
    """The mean of a column of this kind. A date's is in days since 1970; a category has none."""
    if kind == "date" and value is not None:
        return str(date(1970, 1, 1) + timedelta(value))
    return "" if kind == "category" else number(value)


def listed(names: Sequence[str]) -> str:
    """Names as in a sentence: `a, b and c`. Of very many, only the first are given."""
    if len(names) > _MOST_LISTED + 1:
        names = [*names[:_MOST_LISTED], f"{len(names) - _MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
