"""A step as a CUDA graph, which costs one launch instead of a few hundred."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..distributed.ranks import ProcessGroup
from ..errors import InputError
from ..kernels.backend import has_loops
from ..options import Options
from ..sampling.loader import upload
from .problem import Problem

_WARM_UP = 3  # real steps, in which the kernels compile


def check_replayable(problem: Problem, options: Options) -> None:
    """A replay repeats the first step's kernels and shapes on new inputs, and nothing else."""
    steered = options.has_penalty or options.has_budget
    obstacles = {
        "a GPU": problem.device.type != "cuda",
        "a GPU for each rank": ProcessGroup.current().averages_on_host,
        "a GPU on which the kernels work": not has_loops(problem.device),
        "the fast sampler, a finite fanout and a graph that fits": not problem.feed.on_device,
        "a penalty other than wasserstein": options.has_penalty
        and options.penalty == "wasserstein",
        "at most three groups": options.has_penalty and problem.known.num_groups > 3,
        "a larger batch_size": steered and options.batch_size < 2 * (problem.known.num_groups + 1),
        "no adversary, no dropout, and a backbone other than infomax, gaussian and your own": (
            options.adversary or options.dropout or options.backbone_traits.draws_random_numbers
        ),
    }
    if needs := [name for name, found in obstacles.items() if found]:
        raise InputError(f"cuda_graph needs {needs[0]}.")


class Replay:
    """Runs `step` on fixed buffers: a few times as usual, and from then on as it was captured."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.calls = device, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
        self.buffers: list[Tensor] = []

    def __call__(self, step: Callable[[list[Tensor]], Tensor], inputs: Sequence[Tensor]) -> Tensor:
        moved = upload(inputs, self.device)
        self.buffers = self.buffers or [torch.empty_like(tensor) for tensor in moved]
        torch._foreach_copy_(self.buffers, moved)
        self.calls += 1
        if self.calls <= _WARM_UP:  # torch asks that this happen on a side stream
            self.stream.wait_stream(torch.cuda.current_stream(self.device))
            with torch.cuda.stream(self.stream):
                self.result = step(self.buffers)
            torch.cuda.current_stream(self.device).wait_stream(self.stream)
            return self.result.clone()
        if self.calls == _WARM_UP + 1:
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.result = step(self.buffers)
        self.graph.replay()
        return self.result.clone()
