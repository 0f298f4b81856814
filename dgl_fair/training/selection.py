"""Which model to keep, and when to stop looking for a better one."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ..nn.network import Network
from .checks import Result

_PROGRESS = 1e-3  # a smaller gain is kept, but does not earn more steps
_MOST_STEPS = 20_000


@dataclass
class Selection:
    score: float = math.inf
    weights: dict[str, Any] | None = None
    milestone: float = math.inf  #: the score at the last real progress
    milestone_step: int = 0

    def offer(self, network: Network, step: int, objective: float, result: Result) -> None:
        """Keep the network if it is the best so far.

        A gap beyond the aim counts against it, and one that predicts a single class loses to any
        that does not.
        """
        score = objective + result.excess + 1000 * result.one_class
        if score < self.score:
            self.score, self.weights = score, deepcopy(network.state_dict())
        if score < self.milestone - _PROGRESS:
            self.milestone, self.milestone_step = score, step

    def exhausted(self, step: int, interval: int) -> bool:
        return step >= _MOST_STEPS or step - self.milestone_step >= max(100, 3 * interval)
