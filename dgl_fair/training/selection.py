"""Which model to keep, and when to stop looking for a better one."""

import math
from dataclasses import dataclass

from .checks import Result

_PROGRESS = 1.5e-3  # a smaller gain is kept, but does not earn more steps
_PATIENCE = 120  # steps without progress, and two checks at least
_GAP_COST = 3.0  # in nats, of a gap of 1 beyond the aim
_MOST_STEPS = 20_000


def score(objective: float, result: Result) -> float:
    """A gap beyond the aim counts against a model, and one class loses to any other answer."""
    return objective + _GAP_COST * result.excess + 1000 * result.one_class


@dataclass
class Selection:
    best: float = math.inf
    milestone: float = math.inf  #: the score at the last real progress
    milestone_loss: float = math.inf  #: likewise, the validation loss alone
    milestone_step: int = 0

    def offer(self, score: float, loss: float, step: int) -> bool:
        """Whether this is the lowest score so far."""
        if loss < self.milestone_loss - _PROGRESS:
            self.milestone_loss, self.milestone_step = loss, step
        if score < self.milestone - _PROGRESS:
            self.milestone, self.milestone_step = score, step
        better, self.best = score < self.best, min(self.best, score)
        return better

    def exhausted(self, step: int, interval: int, ranks: int) -> bool:
        patience = max(_PATIENCE // ranks, 2 * interval, self.milestone_step // 3)
        return step >= _MOST_STEPS or step - self.milestone_step >= patience
