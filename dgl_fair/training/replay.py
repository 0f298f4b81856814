"""A step as a CUDA graph, which costs one launch instead of a hundred."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from ..distributed.ranks import ProcessGroup
from ..errors import InputError
from ..kernels.backend import has_loops
from ..options import Options
from .problem import Problem

Step = Callable[[list[Tensor]], Tensor]

_WARM_UP = 2  # real steps before a capture, in which the kernels compile
_ALIGNMENT = 16  # bytes, at which Triton's loads are widest
#: A capture begins by waiting for the whole card, which would spoil another thread's.
_CAPTURING = threading.Lock()


def check_replayable(problem: Problem, options: Options, processes: ProcessGroup) -> None:
    """A replay repeats one step's kernels and shapes on new inputs, and nothing else."""
    steered = options.has_penalty or options.has_budget
    obstacles = {
        "a GPU": problem.device.type != "cuda",
        "a GPU for each rank": processes.averages_on_host,
        "a GPU on which the kernels work": not has_loops(problem.device),
        "the fast sampler, a finite fanout and a graph that fits": not problem.feed.on_device,
        "a penalty other than wasserstein": options.has_penalty
        and options.penalty == "wasserstein",
        "a larger batch_size": steered and options.batch_size < 2 * (problem.known.num_groups + 1),
        "no adversary, no dropout, and a backbone other than infomax, gaussian and your own": (
            options.adversary or options.dropout or options.backbone_traits.draws_random_numbers
        ),
    }
    if needs := [name for name, found in obstacles.items() if found]:
        raise InputError(f"cuda_graph needs {needs[0]}.")


class Replay:
    """Runs steps on fixed buffers: a few as usual, and from then on as one was captured.

    Steps that launch different kernels are different `kind`s, and each kind has a graph.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()  # one step runs at a time, so all share memory
        self.inputs: _Inputs | None = None
        self.calls = Counter[Hashable]()
        #: Each kind's graph, and where that leaves its result.
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def __call__(self, step: Step, inputs: Sequence[Tensor], kind: Hashable) -> Tensor:
        """What `step` gives for these host tensors, whose shapes must never change."""
        self.inputs = self.inputs or _Inputs(inputs, self.device)
        buffers = self.inputs.send(inputs)
        self.calls[kind] += 1
        if self.calls[kind] <= _WARM_UP:
            return self._warm_up(step, buffers)
        if kind not in self.graphs:
            self.graphs[kind] = self._capture(step, buffers)
        graph, result = self.graphs[kind]
        graph.replay()
        return result.clone()

    def _warm_up(self, step: Step, buffers: list[Tensor]) -> Tensor:
        """torch asks that this happen on a side stream."""
        main = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(main)
        with torch.cuda.stream(self.stream):
            result = step(buffers)
        main.wait_stream(self.stream)
        return result.clone()

    def _capture(self, step: Step, buffers: list[Tensor]) -> tuple["torch.cuda.CUDAGraph", Tensor]:
        graph = torch.cuda.CUDAGraph()
        with _CAPTURING, torch.cuda.graph(graph, self.pool, self.stream, "thread_local"):
            return graph, step(buffers)


class _Inputs:
    """Tensors side by side in one pinned buffer and one on the card, so that one copy moves all."""

    def __init__(self, examples: Sequence[Tensor], device: torch.device) -> None:
        sizes = [example.nbytes + -example.nbytes % _ALIGNMENT for example in examples]
        self.pinned = torch.empty(sum(sizes), dtype=torch.uint8).pin_memory()
        self.on_card = torch.empty_like(self.pinned, device=device)
        self.sent = torch.cuda.Event()

        def views(buffer: Tensor) -> list[Tensor]:
            parts = zip(buffer.split(sizes), examples, strict=True)
            return [part[: like.nbytes].view(like.dtype).view(like.shape) for part, like in parts]

        self.pinned_views, self.card_views = (
            [v.numpy() for v in views(self.pinned)],
            views(self.on_card),
        )

    def send(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Their copies on the card. The host stays at most one step ahead of it."""
        self.sent.synchronize()
        for view, tensor in zip(self.pinned_views, tensors, strict=True):
            view[...] = tensor.numpy()
        self.on_card.copy_(self.pinned, non_blocking=True)
        self.sent.record()
        return self.card_views
