"""Started by torchrun: train, and let each rank save its own model."""

import signal
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch.distributed as dist

import dgl_fair

dist.init_process_group("gloo")
graph = dgl_fair.generate_graph(600, features=8, mean_degree=8)
rare = replace(graph, groups=(np.arange(600) < 40).astype(np.int32))
# Most batches of five lack the rare group.
for name, data, options in [("auto", graph, {}), ("rare", rare, {"batch_size": 5, "epochs": 2})]:
    model = dgl_fair.FairNodeClassifier(**{"hidden": 8, "batch_size": 60} | options).fit(data)
    model.save(f"{sys.argv[1]}/{name}-{dist.get_rank()}")

# A signal reaches the second rank alone.
model = dgl_fair.FairNodeClassifier(hidden=32, batch_size=60, epochs=100)
with suppress(KeyboardInterrupt):
    model.fit(
        graph,
        callback=lambda row: row["epoch"] == dist.get_rank() and signal.raise_signal(signal.SIGINT),
    )
model.save(f"{sys.argv[1]}/stopped-{dist.get_rank()}")
dist.destroy_process_group()
