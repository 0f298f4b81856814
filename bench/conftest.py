"""Each group of a run sets our code beside its peers: `pytest bench`."""

from functools import cache

import pytest

import dgl_fair
from dgl_fair.benchmark.machine import stamp
from dgl_fair.datasets.generator import POKEC_NODES


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_machine_info(machine_info):
    machine_info.update(stamp())


@pytest.fixture(scope="session")
def generated():
    return cache(lambda nodes=POKEC_NODES: dgl_fair.generate_graph(nodes, features=64))


@pytest.fixture
def timed(benchmark, request):
    """Times a function within the group of tests that differ only in their `side`."""
    given = getattr(request.node, "callspec", None)
    others = [
        str(value) for name, value in (given.params if given else {}).items() if name != "side"
    ]
    benchmark.group = " ".join([request.node.originalname.removeprefix("test_"), *others])
    return lambda work, rounds=15: benchmark.pedantic(work, rounds=rounds, warmup_rounds=1)
