"""Compile whatever the Triton twins launch, and print what each needs of a card. Nothing is run.

Each argument is a target, such as 90 or gfx942. It gets the launches of a default step and of a
weighted NIFTY step. With a + after it, it also gets those of every backbone, and of odd shapes.
"""

import itertools
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import replace

import numpy as np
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


class Driver:
    """Stands in for a card's driver, and keeps what is compiled for it."""

    def __init__(self, target):
        self.target, self.compiled = target, {}

    def get_current_target(self):
        amd = self.target.startswith("gfx")
        return GPUTarget("hip", self.target, 64) if amd else GPUTarget("cuda", int(self.target), 32)

    def get_current_device(self):
        return self.target

    def get_current_stream(self, device):
        return 0


def compile_only(kernel, grid):
    def launch(*arguments, **options):
        binary = kernel.run(*arguments, grid=grid, warmup=True, **options)
        name = f"{kernel.fn.__module__.split('.')[-1]}.{kernel.fn.__name__}"
        triton.runtime.driver.active.compiled[binary.hash] = name, binary

    return launch


def needs(binary):
    """A thread's registers and bytes of stack, to which it spills, and the shared memory."""
    if "amdgcn" in binary.asm:
        usage, patterns = binary.asm["amdgcn"], (r"\.vgpr_count:", r"\.private_segment_fixed_size:")
    else:
        with tempfile.NamedTemporaryFile() as cubin:
            cubin.write(binary.asm["cubin"])
            cubin.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name]
            usage, patterns = subprocess.check_output(command, text=True), ("REG:", "STACK:")
    registers, stack = (int(re.search(pattern + r"\s*(\d+)", usage)[1]) for pattern in patterns)
    return {"registers": registers, "stack": stack, "shared": binary.metadata.shared}


def prepared_step(*, weighted=False, **given):
    graph = dgl_fair.generate_graph(400, features=16)
    if weighted:
        graph = replace(graph, weights=np.ones(len(graph.indices), np.float32))
    options = Options.resolve(
        **{"device": "cpu", "batch_size": 256, "first_hop": "sampled"} | given
    )
    return Fit(graph, options, ProcessGroup()).training.stepper


def launch_odd_shapes():
    """Triton compiles anew for a size that is 1, and for one that is no multiple of 16."""
    CHECKS["views"](torch.device("cpu"))
    sinkhorn_divergence(torch.ones(1, 1), torch.ones(1, 1), epsilon=1, iterations=1)
    for width, hidden in [(1, 1), (63, 127), (64, 127), (64, 128)]:
        table, weight = torch.ones(1, 9, width), torch.ones(2 * width, hidden, requires_grad=True)
        gather = random_gather(9, min(width, 9), width, 1, True)
        convolve(table, gather, weight, weight[0], relu=True).sum().backward()
        update(table, weight[:width], weight[0], relu=True).sum().backward()


if sys.argv[1].startswith("gfx"):
    torch.version.hip = "7.0"
usual = [prepared_step(first_hop="exact"), prepared_step(weighted=True, stability=0.5)]
networks = [{"backbone": name} for name in BACKBONES] + [{"precision": "bfloat16"}]
others = [
    prepared_step(stability=stability, **network)
    for network, stability in itertools.product(networks, (0, 0.5))
    if any(argument.endswith("+") for argument in sys.argv)
]
torch.empty_like = torch.zeros_like  # indices that no kernel has filled must still be valid
JITFunction.__getitem__ = compile_only
found = {}
for argument in sys.argv[1:]:
    triton.runtime.driver.set_active(driver := Driver(argument.rstrip("+")))
    with host_loops("gpu"):
        for stepper in usual + others if argument.endswith("+") else usual:
            stepper(0)
        if argument.endswith("+"):
            launch_odd_shapes()
    found[driver.target] = [
        {"kernel": name} | needs(binary) for name, binary in driver.compiled.values()
    ]
print(json.dumps(found))
