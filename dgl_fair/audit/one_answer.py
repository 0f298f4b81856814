"""Whether nearly everyone gets one answer, which makes any gap small without being fair."""

from typing import Any

import numpy as np
from scipy.special import bdtr

from ..options import Options
from .metrics import Outcomes

_FEWEST_NODES = 30
#: The other answers have collapsed when they are this many times rarer than was to be expected.
_COLLAPSE = 10
_CHANCE = 1e-3  # of a false alarm
_UNKNOWN = 0.05  # the share of other answers that is expected where nothing says what to expect


def one_answer(
    people: Outcomes, options: Options, trained_scores: dict[str, Any] | None
) -> dict[str, Any] | None:
    """The answer that nearly everyone gets though nothing asks for that, or else `None`.

    Args:
        people: The audited people.
        options: They give the operating point.
        trained_scores: The histogram of the last class's scores in training, if there is one.

    Returns:
        The `class`'s number, its `share`, and the share that was `expected` `by` the `target`,
        `training` or the `labels`; those two are `None` where nothing says what to expect.
    """
    predictions = people.predictions[people.groups >= 0]
    if len(predictions) < _FEWEST_NODES:
        return None
    counts = np.bincount(predictions)
    answer, others = int(counts.argmax()), len(predictions) - counts.max()
    expected, by = _expected(answer, people, options, trained_scores)
    expected_others = _UNKNOWN if expected is None else 1 - expected
    # That nobody at all gets another answer is suspect as soon as chance does not explain it.
    lowest = expected_others / _COLLAPSE if others else expected_others
    if bdtr(others, len(predictions), lowest) > _CHANCE:
        return None
    share = counts.max() / len(predictions)
    return {"class": answer, "share": share, "expected": expected, "by": by}


def _expected(
    answer: int, people: Outcomes, options: Options, trained: dict[str, Any] | None
) -> tuple[float | None, str | None]:
    """The share of people who should get `answer`: by the operating point, else the base rate."""
    if options.positive_rate is not None:
        return (options.positive_rate if answer else 1 - options.positive_rate), "target"
    trained = trained if people.num_classes == 2 else None
    if trained and trained["edges"] and options.threshold is not None:
        # The bin that holds the threshold counts for the answer, which errs toward no alarm.
        middle = np.searchsorted(trained["edges"], options.threshold)
        others = sum(trained["shares"][:middle] if answer else trained["shares"][middle + 1 :])
        if others:
            return 1 - others, "training"
    labels = people.labels[people.labels >= 0]
    if len(labels) >= _FEWEST_NODES:
        return (labels == answer).mean(), "labels"
    if trained:  # calibrated scores average to the base rate
        return (trained["mean"] if answer else 1 - trained["mean"]), "training"
    return None, None
