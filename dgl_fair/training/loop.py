"""The one training loop."""

import math
import time
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..distributed.ranks import ProcessGroup
from ..errors import InputError
from ..kernels.memory import release
from ..nn.network import Network
from ..options import Options
from .checks import Check, Result
from .optimizer import flattened
from .problem import Problem
from .selection import Selection, is_settled, score
from .stepper import Stepper
from .teacher import TRIAL_STEPS

Row = dict[str, Any]


@dataclass
class Progress:
    """All that a run has to remember besides tensors."""

    step: int = 0
    history: list[Row] = field(default_factory=list)
    #: Of the epoch under way.
    seconds: float = 0.0
    validation_seconds: float = 0.0
    validation_loss: float | None = None
    #: The AUROC and the gap at the latest check, which may have been in an earlier epoch.
    latest: tuple[float | None, float | None] | None = None


class Training:
    """Steps, grouped into epochs, with checks on held-out labels between them."""

    def __init__(self, problem: Problem, options: Options, processes: ProcessGroup) -> None:
        self.problem, self.options, self.processes = problem, options, processes
        self.stepper = Stepper(problem, options, processes)
        self.progress, self.selection = Progress(), Selection()
        self.best_weights = self.stepper.average_weights.clone()
        #: Each term's sum over this epoch and since the last check, which the two views name.
        self.sums = self.stepper.term_weights.new_zeros(2, len(self.stepper.term_names))
        self.this_epoch, self.since_check = self.sums
        self.check = Check(problem, options, final=False) if problem.known.holds_out else None
        self.epoch_steps = math.ceil(
            len(problem.known.train) / (options.batch_size * processes.size)
        )
        #: The number of steps, where that is known beforehand.
        self.total = None if options.epochs is None else options.epochs * self.epoch_steps
        if self.total is None and not self.check:  # about what checks choose at this size
            self.total = min(max(20 * self.epoch_steps, 60), 2_000)

    @property
    def finished(self) -> bool:
        if self.total is not None:
            return self.progress.step >= self.total
        return self.selection.exhausted(self.epoch_steps)

    def advance(self) -> Row | None:
        """Take a step. At the end of an epoch, or of training, return its row of the history."""
        progress, start = self.progress, time.perf_counter()
        self.sums += self.stepper(progress.step)
        progress.step += 1
        epoch_ended = progress.step % self.epoch_steps == 0
        checks = self.check and self._is_check_due()
        if checks or epoch_ended:
            self._refuse_divergence()  # which also waits for the device
        progress.seconds += (checking := time.perf_counter()) - start
        if checks:
            progress.validation_loss = self._validate()
            progress.validation_seconds += time.perf_counter() - checking
        elif self.check and progress.latest is None and epoch_ended:
            early = self.check(self.stepper.average, self._steered())  # only to fill the row
            progress.latest = early.auroc, early.gap
        return self._end_epoch() if epoch_ended or self.finished else None

    def result(self, *, best: bool, forecast: bool = True) -> tuple[Network, Result]:
        """The best network so far, or the present one, with its final check."""
        network = deepcopy(self.stepper.average)
        if best and self.selection.best < math.inf:
            flattened(network.weights()).copy_(self.best_weights)
        check = Check(self.problem, self.options, final=True, forecasts=forecast)
        result = check(network, self._steered())
        release()
        return network, result

    def state(self) -> dict[str, Tensor]:
        return self.stepper.state() | {"best": self.best_weights, "sums": self.sums}

    def _is_check_due(self) -> bool:
        step = self.progress.step
        if self.problem.teacher and step == TRIAL_STEPS:
            return True
        if self.total is None:
            return step >= self.selection.next_check(self.epoch_steps)
        return step == self.total or step % (self.options.check_every * self.epoch_steps) == 0

    def _steered(self) -> Tensor | None:
        multiplier = self.stepper.multiplier
        return None if multiplier is None else multiplier.steered.cpu()

    def _validate(self) -> float:
        """Offer the model by its loss, with the task's part measured on held-out labels."""
        assert self.check is not None
        stepper, result = self.stepper, self.check(self.stepper.average, self._steered())
        step, self.progress.latest = self.progress.step, (result.auroc, result.gap)
        if stepper.multiplier is not None and result.steered is not None:
            stepper.multiplier.steer(result.steered)
        selects = self.sums.new_tensor([False, *(term.selects for term in stepper.terms.values())])
        losses = self.since_check * selects / (step - self.selection.checked_step)
        losses[0] = result.loss
        self.since_check.zero_()
        objective = float(losses @ stepper.term_weights)
        agreed = self.processes.gather((score(objective, result), result.loss, is_settled(result)))[
            0
        ]
        if self.selection.offer(*agreed, step):
            self.best_weights.copy_(stepper.average_weights)
        if step == TRIAL_STEPS:
            self._end_trial(result.auroc or 0.0)
        return result.loss

    def _end_trial(self, auroc: float) -> None:
        """Imitate any teacher from now on, unless the network is clearly better without it."""
        teacher = self.problem.teacher
        if teacher and not self.processes.gather(teacher.is_outdone_by(auroc))[0]:
            self.stepper.terms.get_buffer("teacher.heeded").fill_(1)
            self.selection = Selection(checked_step=self.selection.checked_step)

    def _end_epoch(self) -> Row:
        done, names = self.progress, self.stepper.term_names
        steps = (done.step - 1) % self.epoch_steps + 1
        means = self.this_epoch / steps
        auroc, gap = done.latest or (None, None)
        row = {
            "epoch": len(done.history) + 1,
            "steps": steps,
            "seconds": done.seconds,
            "loss": float(means @ self.stepper.term_weights),
            **{f"{name}_loss": mean for name, mean in zip(names, means.tolist(), strict=True)},
            "validation_loss": done.validation_loss,
            "validation_seconds": done.validation_seconds,
            "validation_auroc": auroc,
            "validation_gap": gap,
        }
        done.history.append(row)
        self.progress = Progress(done.step, done.history, latest=done.latest)
        self.this_epoch.zero_()
        return row

    def _refuse_divergence(self) -> None:
        if not torch.isfinite(self.sums.sum() + self.stepper.average_weights.square().sum()):
            raise InputError(
                f"Training diverged by step {self.progress.step:,}: the loss is no longer a "
                f"number. Lower learning_rate (now {self.options.learning_rate:g})."
            )
