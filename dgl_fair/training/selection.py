"""When to check a model, which one to keep, and when to stop looking for a better one."""

import math
from dataclasses import dataclass

from .checks import Result

_FIRST_INTERVAL = 45  # steps between checks, to which a quarter of the steps so far is added
#: A gain below either of these is kept, but does not earn more steps.
_PROGRESS, _PROGRESS_A_STEP = 3e-3, 1e-4
_GAP_COST = 3.0  # in nats, of a gap of 1 that is clearly beyond the aim
#: A later model is kept unless its score is this much worse than the best. A check scores each
#: member alone, and their mean goes on gaining after they have stopped.
_TOLERANCE = 4e-3
#: Training ends no sooner than this, or than the second where it is already doing harm.
_FEWEST_STEPS, _FEWEST_IF_WORSE = 200, 100
#: Nor before this many epochs, or on a large graph this many steps: no harm is done so soon.
_FEWEST_EPOCHS, _ENOUGH_STEPS = 2, 750
_MOST_STEPS = 20_000
_FAR_FROM_AIM = 0.005


def score(objective: float, result: Result) -> float:
    """A gap beyond the aim counts against a model, and one class loses to any other answer."""
    return objective + _GAP_COST * result.excess + 1000 * result.one_class


def is_settled(result: Result) -> bool:
    """Whether a model does better than chance, and is near its aim."""
    chance = math.log(len(result.decision.bias))
    return result.loss < 0.98 * chance and result.excess < _FAR_FROM_AIM


def _harmless_steps(epoch_steps: int) -> int:
    return min(_FEWEST_EPOCHS * epoch_steps, _ENOUGH_STEPS)


@dataclass
class Selection:
    best: float = math.inf
    milestone: float = math.inf  #: the score at the last real progress
    milestone_loss: float = math.inf  #: likewise, the validation loss alone
    milestone_step: int = 0
    checked_step: int = 0
    worsened: bool = False  #: whether that check found a settled model, and clearly a worse one

    def next_check(self, epoch_steps: int) -> int:
        """Checks thin out, so that each can see about as much progress and all cost little."""
        first = max(_FIRST_INTERVAL, _harmless_steps(epoch_steps) // 4)
        return self.checked_step + first + self.checked_step // 4

    def offer(self, score: float, loss: float, settled: bool, step: int) -> bool:
        """Whether to keep this model in place of the last one that was kept."""
        progress = max(_PROGRESS, _PROGRESS_A_STEP * (step - self.checked_step))
        if loss < self.milestone_loss - progress:
            self.milestone_loss, self.milestone_step = loss, step
        if score < self.milestone - progress:
            self.milestone, self.milestone_step = score, step
        self.best = min(self.best, score)
        self.checked_step, self.worsened = step, settled and score > self.best + 2 * _TOLERANCE
        return score < self.best + _TOLERANCE

    def exhausted(self, epoch_steps: int) -> bool:
        """Whether the latest check, late enough, saw no progress."""
        fewest = _FEWEST_IF_WORSE if self.worsened else _FEWEST_STEPS
        late = self.checked_step >= max(fewest, _harmless_steps(epoch_steps))
        return (
            late and self.milestone_step < self.checked_step
        ) or self.checked_step >= _MOST_STEPS
