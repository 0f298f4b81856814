"""How figures are named and written, in the terminal and on the page."""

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


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{100 * value:.1f}"


def span(interval: list[float | None] | None) -> str:
    return " to ".join(map(percent, interval)) if interval and None not in interval else ""
