"""Training steps against the tuned baseline, over a grid: `python -m bench.steps [WORD ...]`.

Words choose the rows whose names begin with them. The results go to runs/steps.json.
"""

import sys
from functools import lru_cache

import dgl_fair
from dgl_fair.benchmark.race import race
from dgl_fair.datasets.generator import POKEC_NODES
from dgl_fair.experiments.dfgnn import named_graph
from dgl_fair.files import write_json
from dgl_fair.options import Options

POKEC = (POKEC_NODES, 64)
LIKE_FOR_LIKE = {"batch_size": 1024, "first_hop": "sampled"}
#: A data set's name or a generated graph's nodes and features, and the options.
GRID = {
    "Pokec-scale, Lipschitz layers alone": (POKEC, {"penalty": "none", "max_gap": None}),
    "Pokec-scale, the default method": (POKEC, {}),
    "Pokec-scale, the default with an exact first hop": (POKEC, {"first_hop": "exact"}),
    "Pokec-scale, the same at epsilon=0.1": (POKEC, {"epsilon": 0.1}),
    "Pokec-scale, with NIFTY as well": (POKEC, {"stability": 0.6, "sensitive_input": True}),
    "Pokec-scale, fed by DGL's sampler": (POKEC, {"sampler": "dgl"}),
    **{name: (POKEC, {"backbone": name}) for name in ("gin", "gcn", "jk", "infomax", "mlp")},
    **{f"batch {size}": (POKEC, {"batch_size": size}) for size in (128, 8192)},
    **{f"{count} layers": (POKEC, {"layers": count}) for count in (1, 3)},
    **{f"{width} features": ((400_000, width), {}) for width in (13, 500)},
    **{name: (name, {}) for name in ("german", "unc28")},
    "odd shapes": ((730_000, 91), {"hidden": 72, "batch_size": 1700, "fanout": [9, 31]}),
}


@lru_cache(1)
def graph_of(source):
    if isinstance(source, str):
        return named_graph(source)
    return dgl_fair.generate_graph(source[0], features=source[1])


def row(name, result):
    ours, theirs = result["ours"], result["baseline"]
    errors = " and ".join(f"{error:.1%}" for error in theirs.get("gradient_errors", {}).values())
    memory = " and ".join(f"{(side['peak_bytes'] or 0) / 1e6:.0f}" for side in (ours, theirs))
    times = (f"{side['step_ms']:.1f}" for side in (ours, theirs, ours["floor"]))
    return " | ".join([name, *times, f"{result['speedup']:.1f}×", memory, errors])


if __name__ == "__main__":
    results = {}
    print("Work | Ours, ms | Baseline, ms | Floor, ms | Speed-up | Memory, MB | Gradient errors")
    for name, (source, options) in GRID.items():
        if any(name.startswith(word) for word in sys.argv[1:] or [""]):
            steps = 10 if name in ("batch 8192", "3 layers") else 100 if "Pokec" in name else 60
            given = Options.resolve(**LIKE_FOR_LIKE | options)
            results[name] = race(graph_of(source), given, steps=steps)
            print(row(name, results[name]), flush=True)
    write_json("runs/steps.json", results)
