"""The one training loop."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch

from ..errors import InputError
from ..kernels.memory import release
from ..nn.network import Network
from .checks import Check, Result
from .options import Options
from .problem import Problem
from .selection import Selection
from .stepper import Stepper

Row = dict[str, Any]


class Training:
    """Steps, grouped into epochs, with checks on the validation labels between them."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options = problem, options
        self.stepper = Stepper(problem, options)
        self.selection, self.history, self.step = Selection(), list[Row](), 0
        self.validated = len(problem.validation) > 0
        self.check = Check(problem, options, final=False) if self.validated else None
        self.epoch_steps = math.ceil(len(problem.train) / options.batch_size)
        #: Steps between checks, and in all where that is known beforehand.
        self.interval, self.total = self.epoch_steps, None
        if options.epochs is not None:
            self.total = options.epochs * self.epoch_steps
        elif self.validated:
            self.interval = min(max(self.epoch_steps, 10), 250)
        else:  # nothing to stop by: about what validation chooses on a graph of this size
            self.total = min(max(20 * self.epoch_steps, 60), 2_000)
        self._since_check = list[torch.Tensor]()

    @property
    def finished(self) -> bool:
        if self.total is not None:
            return self.step >= self.total
        return self.selection.exhausted(self.step, self.interval)

    def epoch(self, on_step: Callable[[], None]) -> Row:
        """Train to the end of an epoch, or of training, and return its row of the history."""
        losses, validation_loss = [], None
        start, checking = time.perf_counter(), 0.0
        while len(losses) < self.epoch_steps and not self.finished:
            losses.append(self.stepper(self.step))
            self._since_check.append(losses[-1])
            self.step += 1
            if self.validated and self.step % self.interval == 0:
                checking -= time.perf_counter()
                validation_loss = self._validate()
                checking += time.perf_counter()
            on_step()
        means = self._mean(losses)
        row = {
            "epoch": len(self.history) + 1,
            "steps": len(losses),
            "seconds": time.perf_counter() - start - checking,
            "loss": float(means @ self.stepper.weights),
            **{
                f"{name}_loss": mean
                for name, mean in zip(self.stepper.terms, means.tolist(), strict=True)
            },
            "validation_loss": validation_loss,
            "validation_seconds": checking,
        }
        self.history.append(row)
        return row

    def result(self, *, best: bool = True) -> tuple[Network, Result]:
        """The best model so far, or the present one, calibrated and pinned by exact prediction."""
        network = deepcopy(self.stepper.average)
        if best and self.selection.weights is not None:
            network.load_state_dict(self.selection.weights)
        result = Check(self.problem, self.options, final=True)(network)
        release()
        return network, result

    def _validate(self) -> float:
        """Offer the model by its loss, with the task's part measured on the validation labels."""
        assert self.check is not None
        stepper, parts = self.stepper, self._mean(self._since_check)
        result = self.check(stepper.average)
        parts = parts * parts.new_tensor([term.selects for term in stepper.terms.values()])
        parts[0] = result.loss
        self.selection.offer(stepper.average, self.step, float(parts @ stepper.weights), result)
        self._since_check.clear()
        return result.loss

    def _mean(self, losses: list[torch.Tensor]) -> torch.Tensor:
        means = torch.stack(losses).mean(0)
        if not means.isfinite().all():
            raise InputError(
                f"The loss stopped being a number by step {self.step:,}. Lower learning_rate "
                f"(now {self.options.learning_rate:g})."
            )
        return means
