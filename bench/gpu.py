"""The whole GPU check and benchmark: `python -m bench.gpu`. It writes runs/gpu.json.

Without a GPU it is a dry run of the same steps: Triton's interpreter, and a small graph on the CPU.
"""

import subprocess
import sys
from functools import partial

import torch

import dgl_fair
from dgl_fair.benchmark.race import race
from dgl_fair.benchmark.timing import median_seconds
from dgl_fair.benchmark.transport import fastest_peer, gradient
from dgl_fair.datasets.generator import POKEC_NODES
from dgl_fair.files import write_json
from dgl_fair.kernels.standardize import standardize
from dgl_fair.objectives.sinkhorn import sinkhorn_gap
from dgl_fair.options import Options

if __name__ == "__main__":
    real = torch.cuda.is_available()
    # The compiler's test says nothing that running the kernels does not.
    chosen = ["-k", "not compiles"] if real else []
    subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu", *chosen], check=True)

    graph = dgl_fair.generate_graph(POKEC_NODES if real else 5000, features=64)
    results = {"gpu": real}
    for name in ("eager", "replayed") if real else ("eager",):
        options = Options.resolve(batch_size=1024, cuda_graph=name == "replayed")
        results[name] = race(graph, options, steps=200 if real else 10, baseline=False)
        print(f"A step, {name}: {results[name]['ours']['step_ms']:.2f} ms")

    x, y = standardize(torch.randn(1, 1024, 128, device="cuda" if real else "cpu").relu())[0].chunk(
        2
    )
    sides = dict([fastest_peer(x, y, 0.2)])
    sides["ours"] = lambda *clouds: sinkhorn_gap(torch.cat(clouds), [0, 512, 1024], [(0, 1)], 0.1)
    results["sinkhorn_ms"] = {
        name: 1e3 * median_seconds(partial(gradient, side, x, y), 20)
        for name, side in sides.items()
    }
    print("Sinkhorn at 512 × 512 × 128, ms:", results["sinkhorn_ms"])
    write_json("runs/gpu.json", results)
