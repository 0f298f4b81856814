"""A training graph, checked and made ready for the loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..decision.uncertainty import over
from ..devices import choose_device
from ..distributed.ranks import ProcessGroup
from ..distributed.servers import RemoteGraph
from ..encoding.encoding import Encoding
from ..encoding.fitting import Fitted, fit_robust
from ..encoding.profile import profile
from ..errors import InputError
from ..graph.graph import Graph
from ..graph.splits import assign_folds
from ..model.inputs import scaled, structure
from ..nn.custom import measured
from ..nn.layer import Table
from ..nn.network import Shape
from ..objectives.budget import Budget
from ..objectives.criteria import Rates
from ..options import Options
from ..sampling.block import Block
from ..sampling.seeds import equal_shares
from .feeds import Feed, LocalFeed
from .first_hop import mix_first_hop, wants_exact_hop
from .members import FITTED_BY_ALL, Members, node_folds
from .propensity import Propensity, fit_propensity
from .ridge import ridge_inputs
from .supervision import Supervision
from .teacher import Teacher, fit_teacher, wants_teacher

#: The most nodes that the final check takes for each purpose.
FINAL_NODES = 100_000


@dataclass(frozen=True)
class Problem:
    """It holds no graph, so nothing after this point can reach a withheld label."""

    known: Supervision
    #: Gives the clusters of linked nodes, for standard errors. Not every run needs them.
    clusters: Callable[[], NDArray[np.int32]]
    folds: NDArray[np.int8]  #: see `node_folds`
    members: Members
    budget: Budget
    encoding: Encoding
    shape: Shape
    device: torch.device
    feed: Feed
    whole: tuple[Block, Table] | None  #: the edges and each node's inputs, unless servers hold them
    propensity: Propensity | None
    teacher: Teacher | None
    profile: dict[str, Any]  #: summaries of the graph, to save with the model

    @classmethod
    def prepare(
        cls, graph: Graph | RemoteGraph, options: Options, processes: ProcessGroup
    ) -> "Problem":
        known, device = Supervision.of(graph, options), choose_device(options.device_name)
        known.check(options)
        folds = assign_folds(len(known.labels), options.seed)
        if isinstance(graph, RemoteGraph):
            encoding, summary = _remote_encoding(graph, options), graph.profile
        else:
            encoding, table, summary = _local_inputs(graph, known, folds, options, processes)
        shape = Shape(
            width=encoding.width,
            hidden=options.hidden,
            classes=len(graph.schema.classes),
            fanouts=options.fanouts,
            lipschitz=options.lipschitz,
            dropout=options.dropout,
            mean_degree=summary["degrees"]["mean"],
            relative_inputs=encoding.relative_inputs,
        )
        if options.has_own_backbone:
            shape = measured(options.backbone, shape, known.num_members)
        folds = node_folds(known, folds, options.seed)
        members = Members(known.num_members, shape.hidden, device)
        propensity, teacher = None, None
        if isinstance(graph, RemoteGraph):
            feed, whole = _remote_feed(graph, encoding, options, device), None
            linked: Callable[[], NDArray[np.int32]] = partial(getattr, graph, "clusters")
        else:
            edges = structure(graph)
            whole = edges, table
            links = edges if options.backbone != "mlp" else None
            if options.has_budget:
                propensity = fit_propensity(known, folds, members, links, table)
            if wants_teacher(known, options):
                inputs = ridge_inputs(known.rows, links, table, encoding.category_effect_inputs)
                teacher = fit_teacher(known, folds, members, inputs)
            if wants_exact_hop(options, shape, graph.num_nodes, len(known.train)):
                table = mix_first_hop(edges, table, options, shape)
            feed = LocalFeed(edges, table, options, device)
            linked = replace(graph, labels=known.labels).clusters
        compared = [graph.schema.groups] if options.intersect else graph.schema.attributes.values()
        budget = Budget.over([*compared], options.criterion, options.max_gap, options.min_ratio)
        if known.sample_weights is not None and known.num_groups:
            units = known.group_units / known.group_units.max()
            budget = replace(budget, units=torch.from_numpy(units).float())
        return cls(
            known=known,
            clusters=cache(linked),
            folds=folds,
            members=members,
            budget=budget,
            encoding=encoding,
            shape=shape,
            device=device,
            feed=feed,
            whole=whole,
            propensity=propensity,
            teacher=teacher,
            profile=summary | {"sha256": graph.digest, "split_sha256": known.digest},
        )

    def rates(self, rows: NDArray[Any]) -> Rates:
        """The budget's rates among these nodes. With sample weights, counts are effective sizes."""
        known = self.known
        labels, groups = (
            torch.from_numpy(codes[rows]).long() for codes in (known.labels, known.groups)
        )
        weights = None
        if known.sample_weights is not None:
            units = np.append(known.group_units, 1)[known.groups[rows]]
            weights = torch.from_numpy(known.sample_weights[rows] / units).float()
        sizes = self.shape.classes, known.num_groups
        return Rates(self.budget.criterion, labels, groups, *sizes, weights)

    def held_out(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Those of these nodes that some member leaves out, or all where nothing is held out."""
        return rows[self.folds[rows] != FITTED_BY_ALL] if self.known.holds_out else rows

    @cached_property
    def group_counts(self) -> Tensor:
        """`(groups, conditions)`: the training graph's nodes that the criterion counts."""
        return self.rates(self.known.rows).counts

    @cached_property
    def measured_counts(self) -> Tensor:
        """About how many of `group_counts` the final check measures. Their errors set the aim."""
        known, rows = self.known, self.held_out(self.known.rows)
        held_out = np.bincount(known.groups[rows] + 1, minlength=known.num_groups + 1)[1:]
        fractions = over(np.array(equal_shares(held_out.tolist(), FINAL_NODES)), known.group_sizes)
        return self.group_counts * torch.from_numpy(fractions).float()[:, None]


def _local_inputs(
    graph: Graph,
    known: Supervision,
    folds: NDArray[np.int8],
    options: Options,
    processes: ProcessGroup,
) -> tuple[Encoding, Table, dict[str, Any]]:
    graph.verify()
    if not np.array_equal(graph.labels, known.labels):
        graph = replace(graph, labels=known.labels)
    linked = options.backbone != "mlp"
    if options.has_robust_inputs:
        fitted = fit_robust(graph, known.train, folds, use_degree=linked, use_links=linked)
    else:
        fitted = Fitted(Encoding.fit(graph, standardize=options.standardize, use_links=linked))
    encoding = _with_groups(fitted.encoding, graph, options)
    fitted = fitted._replace(encoding=encoding)
    if processes.size > 1 and encoding.copies(graph):
        values = processes.write_once(
            lambda folder: np.save(
                folder / "values.npy", fitted.training_values(graph, padded=True)
            ),
            lambda folder: np.load(folder / "values.npy", mmap_mode="c"),
        )
    else:
        values = fitted.training_values(graph, padded=True)
    return encoding, scaled(values, encoding), profile(graph, encoding)


def _remote_encoding(graph: RemoteGraph, options: Options) -> Encoding:
    if graph.encoding.bounds is not None and not options.has_robust_inputs:
        raise InputError(
            "Partitions hold robust, standardised inputs. Leave out those two options."
        )
    return _with_groups(replace(graph.encoding, standardize=options.standardize), graph, options)


def _remote_feed(
    graph: RemoteGraph, encoding: Encoding, options: Options, device: torch.device
) -> Feed:
    from .remote import RemoteFeed

    if options.first_hop == "exact":
        raise InputError(
            'A partitioned graph is sampled at every hop. Leave out first_hop="exact".'
        )
    return RemoteFeed(graph, encoding, options, device)


def _with_groups(encoding: Encoding, graph: Graph | RemoteGraph, options: Options) -> Encoding:
    if not encoding.mean:
        raise InputError(
            "No feature is left besides the id, the label and the sensitive attribute, and the "
            "network reads no link. Add a column, or name one that was left out with --categorical."
        )
    return replace(encoding, groups=len(graph.schema.groups) if options.sensitive_input else 0)
