"""A Pokec-scale training step with and without edge weights: `python -m bench.weights`.

The two runs take turns, step by step. The weights are log-normal, as amounts of money are.
"""

import time
from dataclasses import replace

import numpy as np

import dgl_fair
from dgl_fair.datasets.generator import POKEC_NODES
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.graph.links import Links, edge_fields
from dgl_fair.graph.schema import EdgeTable
from dgl_fair.options import Options
from dgl_fair.training.run import Fit

STEPS, WARM_UP = 80, 10


def with_weights(graph):
    amounts = np.random.default_rng(0).lognormal(0, 1, len(graph.indices))
    tables = [EdgeTable(name=None, ends=[], via=None, weight="amount")]
    fields = edge_fields([Links(graph.indptr, graph.indices, amounts)], tables)
    return replace(graph, schema=replace(graph.schema, weight=["amount"], tables=tables), **fields)


def milliseconds(graphs, clock=time.perf_counter, **given):
    """Each graph's median step."""
    options = Options.resolve(batch_size=1024, device="cpu", **given)
    steppers = [Fit(graph, options, ProcessGroup()).training.stepper for graph in graphs]
    times = np.zeros((STEPS, len(graphs)))
    for step, side in np.ndindex(times.shape):
        start = clock()
        steppers[side](step)
        times[step, side] = clock() - start
    return 1e3 * np.median(times[WARM_UP:], axis=0)


if __name__ == "__main__":
    plain = dgl_fair.generate_graph(POKEC_NODES, features=64)
    graphs = plain, with_weights(plain)
    print("First hop | Without weights, ms | With, ms | Ratio")
    for first_hop in ("sampled", "exact"):
        without, weighted = milliseconds(graphs, first_hop=first_hop)
        print(f"{first_hop} | {without:.1f} | {weighted:.1f} | {weighted / without:.2f}")
