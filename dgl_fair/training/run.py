"""From a graph and options to a `Model`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ..devices import memory_advice
from ..distributed.ranks import ProcessGroup
from ..distributed.servers import RemoteGraph
from ..encoding.profile import histogram
from ..errors import InputError
from ..files import PathLike
from ..graph.graph import Graph
from ..model.model import Model
from ..options import Options
from .checkpoints import Checkpoints, identity
from .loop import Row, Training
from .problem import Problem
from .progress_bar import progress_bar

Callback = Callable[[Row], Any]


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
        with _own_torch_state():
            torch.manual_seed(options.seed)
            self.training = training = Training(
                Problem.prepare(graph, options, processes), options, processes
            )
        if any(other != identity(training) for other in processes.gather(identity(training))):
            raise InputError("Every rank must train on the same graph with the same options.")
        self.checkpoints = None if checkpoint is None else Checkpoints(checkpoint, training)
        self.resumed = resume
        if self.checkpoints and not (resume and self.checkpoints.restore()):
            self.checkpoints.save()

    def run(self, callback: Callback | None, progress: bool, signals: list[int]) -> None:
        """Train until the end, until the callback returns True, or until a signal has come."""
        training, stop = self.training, False
        shown = progress and training.processes.rank == 0
        with (
            _own_torch_state(),
            progress_bar(training, shown=shown, resumed=self.resumed) as update,
        ):
            while not (training.finished or stop or signals):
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

    def model(self, *, best: bool = True) -> Model:
        problem, options = self.training.problem, self.training.options
        with memory_advice():
            network, result = self.training.result(best=best)
        profile = problem.profile | {"scores": histogram(result.logits.softmax(1)[:, -1].numpy())}
        return Model(
            options, problem.graph.schema, problem.encoding, network, result.decision, profile
        )


def train(graph: Graph, options: Options) -> Model:
    """A run in this process alone."""
    fit = Fit(graph, options, ProcessGroup())
    fit.run(None, False, [])
    return fit.model()


@contextmanager
def _own_torch_state() -> Iterator[None]:
    """Leave the caller's random numbers and grad mode as they were."""
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices), torch.enable_grad(), memory_advice():
        yield
