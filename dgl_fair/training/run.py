"""From a graph and options to a `Model`."""

from collections.abc import Callable
from typing import Any

import torch

from ..devices import memory_advice
from ..distributed.ranks import ProcessGroup
from ..distributed.servers import RemoteGraph
from ..encoding.profile import histogram
from ..errors import InputError
from ..files import PathLike
from ..graph.graph import Graph
from ..model.baseline import borderline
from ..model.migration import options_to_resume
from ..model.model import Model
from ..options import Options
from .checkpoints import Checkpoints, identity, read_checkpoint
from .loop import Row, Training
from .problem import Problem
from .progress_bar import progress_bar
from .threads import one_blas_thread

Callback = Callable[[Row], Any]
_STEPS_BETWEEN_POLLS = 16  # asking the other ranks about signals costs a message


class Fit:
    """One run. With a `checkpoint` folder it saves its state there, and can `resume` from it."""

    def __init__(
        self,
        graph: Graph | RemoteGraph,
        options: Options,
        processes: ProcessGroup,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> None:
        if resume and checkpoint is None:
            raise InputError("resume needs the checkpoint folder of the run.")
        saved = read_checkpoint(checkpoint, processes) if resume and checkpoint else None
        if saved:
            options = options_to_resume(saved.about["run"], options)
        with torch.enable_grad(), memory_advice(), one_blas_thread():
            self.training = training = Training(
                Problem.prepare(graph, options, processes), options, processes
            )
        if any(other != identity(training) for other in processes.gather(identity(training))):
            raise InputError("Every rank must train on the same graph with the same options.")
        self.checkpoints = None if checkpoint is None else Checkpoints(checkpoint, training)
        self.resumed, self.interrupted = resume, False
        if self.checkpoints and saved:
            self.checkpoints.restore(saved)
        elif self.checkpoints:
            self.checkpoints.save()

    def run(self, callback: Callback | None, progress: bool, signals: list[int]) -> None:
        """Train until the end, until the callback returns True, or until a signal has come."""
        training, stop = self.training, False
        shown = progress and training.processes.rank == 0
        with (
            torch.enable_grad(),
            memory_advice(),
            one_blas_thread(),
            progress_bar(training, shown=shown, resumed=self.resumed) as update,
        ):
            while not (training.finished or stop or self._signalled(signals)):
                row = training.advance()
                if self.checkpoints:
                    self.checkpoints.after_step(epoch_ended=row is not None)
                if row is not None:
                    stop = any(
                        training.processes.gather(bool(callback and callback(dict(row)) is True))
                    )
                update()
        if self.checkpoints and signals:
            self.checkpoints.save()

    def _signalled(self, signals: list[int]) -> bool:
        """Whether to stop for a signal. All ranks stop at one step, whichever it reached."""
        processes = self.training.processes
        if processes.size > 1 and self.training.progress.step % _STEPS_BETWEEN_POLLS:
            return False
        number = max(processes.gather(signals[0] if signals else 0))
        if number and not signals:
            signals.append(number)
        self.interrupted = bool(number)
        return self.interrupted

    @one_blas_thread()
    def model(self, *, best: bool = True, forecast: bool = True) -> Model:
        problem, options = self.training.problem, self.training.options
        with memory_advice():
            network, result = self.training.result(best=best, forecast=forecast)
        assert result.nodes is not None
        assert result.logits is not None
        profile = problem.profile | {"scores": histogram(result.logits.softmax(1)[:, -1].numpy())}
        if problem.whole is not None:
            profile["borderline"] = borderline(
                *problem.whole, result.nodes, result.logits, result.decision
            )
        return Model(
            options,
            problem.known.schema,
            problem.encoding,
            network,
            result.decision,
            profile,
            finished=not self.interrupted,
            forecast=result.forecast,
            eraser=result.eraser,
        )


def train(graph: Graph, options: Options) -> Model:
    """A run in this process alone, for a model to compare with. It has no forecast."""
    fit = Fit(graph, options, ProcessGroup())
    fit.run(None, False, [])
    return fit.model(forecast=False)
