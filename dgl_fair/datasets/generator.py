"""Seeded social graphs in which an ordinary model learns to discriminate."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..errors import InputError
from ..files import PathLike, write_table
from ..graph.csc import to_csc
from ..graph.graph import Graph
from ..graph.schema import Schema
from ..kernels.memory import empty

POKEC_NODES = 1_632_803
_SIGMA = 1.15  # of the log-degrees: a mean of 27 then has a median of 14, as in Pokec
_CIRCLES = 8


def generate_graph(
    nodes: int = 10_000,
    *,
    features: int = 16,
    mean_degree: float = 27.4,
    shares: tuple[float, ...] = (0.65, 0.35),
    homophily: float = 0.6,
    bias: float = 1.0,
    seed: int = 0,
) -> Graph:
    """A graph with heavy-tailed degrees, whose label depends on group, merit and friends' merit.

    A quarter of the features measure merit with noise, a quarter are proxies for the group, and
    the rest are noise. People link within their circle of similar merit half of the time.

    Args:
        nodes: How many people there are.
        features: How many columns each has.
        mean_degree: Their mean number of links, before repeated ones are dropped.
        shares: Each group's share of the nodes.
        homophily: The share of edges that are drawn within a group on purpose.
        bias: How far the first group's label is shifted from the last one's.
        seed: Fixes the whole graph.

    Returns:
        A graph with the classes 0 and 1, and groups named `A`, `B` and so on.
    """
    if nodes < 10 or features < 2 or len(shares) < 2 or not 0 <= homophily <= 1 or seed < 0:
        raise InputError(
            "A generated graph needs at least 10 nodes, 2 features and 2 groups, a homophily "
            "from 0 to 1 and a seed from 0 up."
        )
    random = np.random.default_rng(seed)
    groups = random.choice(len(shares), nodes, p=np.divide(shares, sum(shares))).astype(np.int32)
    standing = 0.5 - groups / (len(shares) - 1)
    merit = random.normal(size=nodes)
    ends = _links(random, groups, merit, int(nodes * mean_degree / 2), homophily)
    indptr, indices = to_csc([ends], nodes, directed=False)

    sums = sum(np.bincount(a, merit[b], nodes) for a, b in (ends, ends[::-1]))
    friends = sums / np.maximum(sum(np.bincount(end, minlength=nodes) for end in ends), 1)
    worth = merit + 1.5 * friends + 1.2 * bias * standing + random.normal(0, 0.8, nodes)
    labels = (worth > np.quantile(worth, 0.6)).astype(np.int32)

    values = empty(nodes, features).normal_(generator=torch.Generator().manual_seed(seed)).numpy()
    quarter = max(features // 4, 1)
    values[:, :quarter] += (merit / quarter**0.5).astype(np.float32)[:, None]
    values[:, quarter : 2 * quarter] += (1.5 * standing / quarter**0.5).astype(np.float32)[:, None]
    names = [chr(ord("A") + group) for group in range(len(shares))]
    schema = Schema(label="label", sensitive=["group"], classes=[0, 1], groups=names)
    return Graph(values, labels, groups, indptr, indices, schema, np.arange(nodes))


def _links(
    random: np.random.Generator,
    groups: NDArray[Any],
    merit: NDArray[Any],
    count: int,
    homophily: float,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """A configuration model: each node has stubs, which are paired at random within pools."""
    circles = np.digitize(
        merit + random.normal(0, 0.5, len(merit)), np.linspace(-1.5, 1.5, _CIRCLES - 1)
    )
    weights = np.minimum(random.lognormal(0, _SIGMA, len(merit)), len(merit) ** 0.5)
    stubs = weights * (2 * count / weights.sum())
    pairs = []
    for by_group, group_share in ((1, homophily), (0, 1 - homophily)):
        for by_circle in (1, 0):
            pools = groups * _CIRCLES * by_group + circles * by_circle
            drawn = random.poisson(stubs * group_share / 2)
            # One sort of (pool, random bits, node) shuffles every pool at once.
            keys = np.repeat(pools.astype(np.int64) << 53 | np.arange(len(merit)), drawn)
            keys |= random.integers(1 << 22, size=len(keys)) << 31
            keys.sort()
            pairs.append(
                (keys[: len(keys) // 2 * 2] & (1 << 31) - 1).astype(np.int32).reshape(-1, 2)
            )
    both = np.concatenate(pairs)
    return np.ascontiguousarray(both[:, 0]), np.ascontiguousarray(both[:, 1])


def write_tables(graph: Graph, folder: PathLike, suffix: str = ".csv") -> tuple[Path, Path]:
    """Write a generated graph as the two tables that a user would bring, and return their paths."""
    import polars as pl

    width = graph.features.shape[1]
    people = pl.DataFrame(graph.features, [f"x{column}" for column in range(width)], orient="row")
    people = people.select(
        pl.Series("id", graph.ids),
        pl.Series("label", graph.labels),
        pl.Series("group", graph.schema.groups).gather(graph.groups),
        pl.all().round(4),
    )
    targets = np.repeat(np.arange(graph.num_nodes, dtype=np.int32), np.diff(graph.indptr))
    links = pl.DataFrame({"source": graph.indices, "target": targets})
    paths = Path(folder, f"people{suffix}"), Path(folder, f"links{suffix}")
    write_table(paths[0], people)
    write_table(paths[1], links.filter(pl.col("source") < pl.col("target")))
    return paths
