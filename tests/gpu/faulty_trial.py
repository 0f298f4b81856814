"""Stands in for the kernels' trial on a card with the fault named. Triton's own code raises it."""

import os
import sys
import sysconfig
import tempfile
import time


def build_the_driver():
    from triton.runtime.build import compile_module_from_src

    compile_module_from_src("#include <Python.h>\n", "cuda_utils")


def no_compiler():
    os.environ.pop("CC", None)
    os.environ["PATH"] = ""
    build_the_driver()


def no_header():
    with tempfile.TemporaryDirectory() as empty:
        paths = sysconfig.get_paths() | {"include": empty}
        sysconfig.get_paths = lambda *_, **__: paths
        build_the_driver()


def refused_by_amd():
    del os.environ["TRITON_INTERPRET"]
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    globals()["tl"] = tl

    @triton.jit
    def kernel():
        tile = tl.zeros((16, 16), tl.float32)
        tl.dot(tile, tile, input_precision="tf32x3")

    triton.compile(triton.compiler.ASTSource(kernel, {}), GPUTarget("hip", "gfx942", 64))


def crash():
    os._exit(139)


def hang():
    time.sleep(600)


def full():
    sys.exit("torch.OutOfMemoryError: CUDA out of memory.")


def none():
    print('[{"convolve": 1e-7}, null]')


def wrong_sums():
    """The real trial, of two ops, on a pretended card whose gather doubles each row."""
    import runpy

    from dgl_fair.kernels import checks
    from dgl_fair.kernels.gpu import convolve
    from tests.gpu.pretend import pretend_cards

    right = convolve.convolve
    convolve.convolve = lambda table, *others: right(2 * table, *others)
    checks.CHECKS = {name: checks.CHECKS[name] for name in ("convolve", "normalize")}
    with pretend_cards(trusted=False):
        runpy.run_module("dgl_fair.kernels.trial", run_name="__main__")


globals()[sys.argv.pop(1)]()
