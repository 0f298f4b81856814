"""Changes to Triton's interpreter, for the tests' sake."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import pytest

interpreter = pytest.importorskip("triton.runtime.interpreter")
tl = interpreter.tl  # which it looks for beside any function that it runs as a kernel


def quicken(patch):
    """Have it set up `triton.language` once a launch, and not in every call within the kernel.

    It also stops working out each sum's overflow, which it would check only under `TRITON_DEBUG`.
    """
    set_up, launch, done = interpreter._patch_lang, interpreter.GridExecutor.__call__, set()

    def set_up_once(function):
        language = "tl" in function.__globals__  # or else `core`, as in Triton's own functions
        if language not in done:
            done.add(language)
            return set_up(function)

    def launch_afresh(executor, *arguments, **named):
        done.clear()
        return launch(executor, *arguments, **named)

    builder = interpreter.interpreter_builder
    patch.setattr(builder, "options", replace(builder.options, sanitize_overflow=False))
    patch.setattr(interpreter, "_patch_lang", set_up_once)
    patch.setattr(interpreter.GridExecutor, "__call__", launch_afresh)


def run_in_threads(patch, kernel, threads):
    """Have this kernel's programs run so many at a time, as on a card, and not one by one."""
    program, builder, local = kernel.rewrite(), interpreter.interpreter_builder, threading.local()
    launch = interpreter.GridExecutor.__call__

    def run_program(place, arguments):
        builder.grid_idx = place
        program(**arguments)

    def run_all(**arguments):
        if builder.grid_idx == (0, 0, 0):
            pool, places = ThreadPoolExecutor(threads), product(*map(range, builder.grid_dim))
            for run in [pool.submit(run_program, place, arguments) for place in places]:
                run.result(timeout=600)  # a deadlock fails the launch, and that ends the threads

    run_all.__signature__ = inspect.signature(program)

    def launch_together(executor, *arguments, **named):
        if executor.fn is program:
            executor.fn = run_all
        return launch(executor, *arguments, **named)

    place = property(lambda _: local.place, lambda _, new: setattr(local, "place", new))
    patch.setattr(type(builder), "grid_idx", place, raising=False)
    patch.setattr(interpreter.GridExecutor, "__call__", launch_together)
