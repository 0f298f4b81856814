"""Compile, for the architecture given, whatever the Triton twins launch. Nothing is run."""

import itertools
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

import dgl_fair
from dgl_fair.choices import BACKBONES
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.kernels.backend import host_loops
from dgl_fair.kernels.checks import CHECKS, random_gather
from dgl_fair.kernels.convolve import convolve, update
from dgl_fair.objectives import sinkhorn_divergence
from dgl_fair.options import Options
from dgl_fair.training.run import Fit

ARCHITECTURE = int(sys.argv[1])
SHARED_BYTES = {80: 163 * 1024, 90: 227 * 1024}[ARCHITECTURE]
compiled = {}


class Driver:
    def get_current_target(self):
        return GPUTarget("cuda", ARCHITECTURE, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def build(kernel, grid):
    def launch(*arguments, **options):
        binary = kernel.run(*arguments, grid=grid, warmup=True, **options)
        assert binary.asm["cubin"]
        assert binary.metadata.shared <= SHARED_BYTES, kernel
        compiled[binary.hash] = f"{kernel.fn.__module__.split('.')[-1]}.{kernel.fn.__name__}"

    return launch


triton.runtime.driver.set_active(Driver())
torch.empty_like = torch.zeros_like  # indices that no kernel has filled must still be valid
JITFunction.__getitem__ = build
graph = dgl_fair.generate_graph(200, features=5)
with host_loops("gpu"):
    CHECKS["views"](torch.device("cpu"))
    # Every size of tile. Triton makes a constant of any argument that is 1.
    sinkhorn_divergence(torch.ones(1, 1), torch.ones(1, 1), epsilon=1, iterations=1)
    for width, hidden in [(1, 1), *itertools.product((15, 31, 63), (15, 31, 63, 127))]:
        table, weight = torch.ones(1, 9, width), torch.ones(2 * width, hidden, requires_grad=True)
        gather = random_gather(9, min(width, 9), width, 1, True)
        convolve(table, gather, weight, weight[0], relu=True).sum().backward()
        update(table, weight[:width], weight[0], relu=True).sum().backward()
    # Every set of optional arguments that training passes.
    settings = [{"backbone": name} for name in BACKBONES] + [{"precision": "bfloat16"}]
    for given, stability in itertools.product(settings, (0, 0.5)):
        options = Options.resolve(hidden=9, fanout=3, stability=stability, device="cpu", **given)
        Fit(graph, options, ProcessGroup()).training.stepper(0)
print(len(compiled), *sorted(set(compiled.values())))
