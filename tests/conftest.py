import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import dgl_fair
from dgl_fair._dgl_setup import MissingDGLError
from dgl_fair.datasets.generator import write_tables
from dgl_fair.kernels.backend import host_loops

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Where DGL has no wheel, skip the tests that need it."""
    try:
        return (yield)
    except MissingDGLError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _quick_interpreter(request, monkeypatch):
    if request.node.get_closest_marker("gpu"):
        from tests.gpu.interpreter import quicken

        quicken(monkeypatch)


@pytest.fixture
def triton_device():
    """Where the Triton kernels run: the GPU, or without one the host, through the interpreter."""
    if torch.cuda.is_available():
        yield torch.device("cuda")
    else:
        with host_loops("gpu"):
            yield torch.device("cpu")


@pytest.fixture(params=["numba", pytest.param("triton", marks=pytest.mark.gpu)])
def device(request):
    """Runs a test on both sets of inner loops."""
    numba = request.param == "numba"
    return torch.device("cpu") if numba else request.getfixturevalue("triton_device")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("DGL_FAIR_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir() and not os.environ.get("CI"):
        pytest.skip("Set DGL_FAIR_DATA to run the tests on real graphs.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DGL_FAIR_DATA", str(folder))
        yield folder


@pytest.fixture(scope="session")
def small():
    return dgl_fair.generate_graph(600, features=8, mean_degree=8)


@pytest.fixture(scope="session")
def halves():
    """A training and a test graph that are large enough to measure a gap on."""
    return dgl_fair.generate_graph(30_000, mean_degree=8, bias=1.5, seed=1).split()


@pytest.fixture(scope="session")
def fair(halves):
    return dgl_fair.FairNodeClassifier(hidden=32).fit(halves[0])


@pytest.fixture(scope="session")
def plain(halves):
    return dgl_fair.FairNodeClassifier(method="plain", hidden=32).fit(halves[0])


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """The flags that name a generated graph's two CSV files."""
    graph = dgl_fair.generate_graph(1500, features=6, mean_degree=8)
    nodes, edges = write_tables(graph, tmp_path_factory.mktemp("tables"))
    return ["--nodes", nodes, "--edges", edges]


def pytest_configure(config):
    # Most tests train on graphs too small to promise a budget. Those about the warning expect it.
    config.addinivalue_line("filterwarnings", "ignore::dgl_fair.ModelWarning")
