"""A training graph, checked and made ready for the loop."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..devices import choose_device
from ..distributed.ranks import ProcessGroup
from ..distributed.servers import RemoteGraph
from ..encoding.encoding import Encoding
from ..encoding.profile import profile
from ..errors import InputError
from ..graph.graph import Graph
from ..model.inputs import scaled, structure
from ..nn.network import Shape
from ..options import Options
from .feeds import Feed, LocalFeed
from .supervision import Supervision


@dataclass(frozen=True)
class Problem:
    graph: Graph | RemoteGraph
    encoding: Encoding
    shape: Shape
    device: torch.device
    feed: Feed
    profile: dict[str, Any]  #: summaries of the graph, to save with the model
    train: NDArray[Any]  #: the rows whose labels the loss sees
    validation: NDArray[Any]
    labels: NDArray[np.int64]  #: of every node, but -1 outside `train`
    priors: NDArray[np.float64]  #: each class's share of `train`

    @classmethod
    def prepare(
        cls, graph: Graph | RemoteGraph, options: Options, processes: ProcessGroup
    ) -> "Problem":
        known = Supervision.of(graph, options)
        train, validation = known.train, known.validation
        labels = np.full(len(graph.labels), -1)
        labels[train] = graph.labels[train]
        counts = np.bincount(labels[train], minlength=len(graph.schema.classes))
        _check_labels(graph, counts, options)
        _check_groups(graph, options)
        device = choose_device(options.device)
        encoding, feed, summary = _source(graph, options, device, processes)
        summary = summary | {"split_sha256": known.digest}
        shape = Shape(
            width=encoding.width,
            hidden=options.hidden,
            classes=len(counts),
            fanouts=options.fanouts,
            lipschitz=options.lipschitz,
            dropout=options.dropout,
            mean_degree=summary["degrees"]["mean"],
        )
        priors = counts / len(train)
        return cls(graph, encoding, shape, device, feed, summary, train, validation, labels, priors)

    @property
    def base_rates(self) -> NDArray[np.float64]:
        """Each class's share of the labels that calibrate: a split column may balance `train`."""
        counts = np.bincount(self.graph.labels[self.validation], minlength=len(self.priors))
        return (counts + self.priors) / (counts.sum() + 1)

    @property
    def num_groups(self) -> int:
        return len(self.graph.schema.groups)


def _source(
    graph: Graph | RemoteGraph, options: Options, device: torch.device, processes: ProcessGroup
) -> tuple[Encoding, Feed, dict[str, Any]]:
    groups = len(graph.schema.groups) if options.sensitive_input else 0
    if isinstance(graph, RemoteGraph):
        from .remote import RemoteFeed

        encoding = replace(graph.encoding, standardize=options.standardize, groups=groups)
        return encoding, RemoteFeed(graph, encoding, options, device), graph.profile
    graph.verify()
    encoding = replace(Encoding.fit(graph, standardize=options.standardize), groups=groups)
    if processes.size > 1 and encoding.copies(graph):
        values = processes.share(
            lambda folder: np.save(folder / "values.npy", encoding.values(graph, padded=True)),
            lambda folder: np.load(folder / "values.npy", mmap_mode="c"),
        )
    else:
        values = encoding.values(graph, padded=True)
    feed = LocalFeed(structure(graph), scaled(values, encoding), options, device)
    return encoding, feed, profile(graph, encoding)


def _check_labels(graph: Graph | RemoteGraph, counts: NDArray[Any], options: Options) -> None:
    schema = graph.schema
    if schema.label is None:
        raise InputError("Training needs a label: name its column with --label.")
    if len(counts) < 2:
        raise InputError(f"The label {schema.label!r} needs two classes, but has {schema.classes}.")
    if not counts.all():
        raise InputError(
            f"No training node has {schema.classes[counts.argmin()]!r} as its label "
            f"{schema.label!r}. Label more nodes, or pass that value as --unlabeled."
        )
    if len(counts) > 2 and (options.threshold or options.positive_rate):
        raise InputError(
            f"threshold and positive_rate need two classes, and {schema.label!r} has {len(counts)}."
        )


def _check_groups(graph: Graph | RemoteGraph, options: Options) -> None:
    schema = graph.schema
    if not schema.sensitive:
        if (
            options.has_penalty
            or options.has_budget
            or options.sensitive_input
            or options.adversary
        ):
            raise InputError(f"The method {options.method} needs a column named by --sensitive.")
        return
    groups = graph.groups[graph.target_rows]
    present = [schema.groups[g] for g in np.flatnonzero(np.bincount(groups + 1)[1:])]
    if len(present) < 2:
        raise InputError(
            f"The sensitive column {' & '.join(schema.sensitive)!r} needs at least two groups "
            f"among the training nodes, but has {present}."
        )
