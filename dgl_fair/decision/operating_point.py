"""Where scores turn into decisions."""

from torch import Tensor

from ..objectives.multiplier import quantile_offset
from .decision import Decision


def threshold_offset(base_rates: Tensor, threshold: float | None) -> Tensor:
    """What to add to calibrated logits before choosing the largest.

    Without a threshold, each class's probability is divided by its base rate, which gives the best
    balanced accuracy.
    """
    odds = base_rates if threshold is None else base_rates.new_tensor([1 - threshold, threshold])
    return -odds.log()


def at_rate(decision: Decision, embedding: Tensor, positive_rate: float | None) -> Decision:
    """The decision that is positive for this fraction of the nodes, if a fraction is given."""
    if positive_rate is None:
        return decision
    offset = quantile_offset(decision.logits(embedding).double(), positive_rate)
    return decision._replace(offset=offset)
