"""Which nodes each training step starts from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Seeds(NamedTuple):
    """A step's nodes, sorted by group, with unknown groups last."""

    nodes: NDArray[np.int32]
    bounds: list[int]  #: group g is `nodes[bounds[g] : bounds[g + 1]]`
    weights: NDArray[np.float32]  #: make a sum over the batch estimate the mean over all labels


def resampled(nodes: NDArray[Any], weights: NDArray[Any], count: int, start: float) -> NDArray[Any]:
    """`count` draws, in which each node stands as often as its share of `weights` says, ±1.

    The draws are evenly spaced along the weights. With `start` uniform below 1, they are unbiased.
    """
    if not len(nodes):
        return nodes
    ends = weights.cumsum()
    return nodes[ends[:-1].searchsorted((np.arange(count) + start) * (ends[-1] / count), "right")]


class _Stratum:
    """Nodes of which every step takes `quota`, in an order that is shuffled for each pass.

    `weight` is the stratum's part of the loss, which each step's nodes divide among them. With
    every node's `sample_weights`, a pass holds each node in proportion to its own.
    """

    def __init__(
        self,
        nodes: NDArray[Any],
        quota: int,
        weight: float,
        key: list[int],
        sample_weights: NDArray[Any] | None,
    ) -> None:
        self.nodes, self.quota, self.key = nodes.astype(np.int32), quota, key
        self.sample_weights = sample_weights
        self.weights = np.full(quota, weight / quota, np.float32)
        self._pass, self._shuffled = -1, self.nodes

    def take(self, step: int) -> NDArray[np.int32]:
        """This step's nodes. A pass ends when fewer than `quota` are left."""
        number, place = divmod(step, len(self.nodes) // self.quota)
        if number != self._pass:
            self._pass, self._shuffled = number, self._order(number)
        return self._shuffled[place * self.quota : (place + 1) * self.quota]

    def _order(self, number: int) -> NDArray[np.int32]:
        if self.sample_weights is None and self.quota >= len(self.nodes):
            return self.nodes
        random = np.random.default_rng([*self.key, number])
        nodes = random.permutation(self.nodes)
        if self.sample_weights is None:
            return nodes
        weights = self.sample_weights[nodes]
        return random.permutation(resampled(nodes, weights, len(nodes), random.random()))


class _Quota(NamedTuple):
    nodes: NDArray[Any]
    count_a_step: int
    weight: float


class SeedBatches:
    """`batches[step]` gives a step's `Seeds`, which depend only on `seed` and the step's number.

    Without sample weights, no node stands twice in a batch.

    Args:
        labelled: The nodes to train on.
        unlabelled: Nodes that may fill a group's quota, at no weight, where it has too few labels.
        groups: Every node's group, or -1 where it is unknown.
        num_groups: How many groups there are.
        size: The most nodes in a batch.
        balance: Whether each group gets a fixed quota of the batch, and a small group more than its
            proportion, so that its distribution is seen sharply too.
        seed: Fixes the order.
        sample_weights: Every node's, above zero for those given. Nodes are drawn in proportion to
            them, so that every term of the loss is weighted without knowing it.
    """

    def __init__(
        self,
        labelled: NDArray[Any],
        unlabelled: NDArray[Any],
        groups: NDArray[Any],
        *,
        num_groups: int,
        size: int,
        balance: bool,
        seed: int,
        sample_weights: NDArray[Any] | None = None,
    ) -> None:
        self.groups, self.num_groups, self.sample_weights = groups, num_groups, sample_weights
        quotas = [_Quota(labelled, min(size, len(labelled)), 1.0)]
        if balance and size >= 2 * (num_groups + 1):
            quotas = self._balanced(labelled, unlabelled, size)
        self.strata = [
            _Stratum(*quota, key=[seed, index], sample_weights=sample_weights)
            for index, quota in enumerate(quotas)
            if quota.count_a_step
        ]
        self.weights = np.concatenate([stratum.weights for stratum in self.strata])

    def _balanced(
        self, labelled: NDArray[Any], unlabelled: NDArray[Any], size: int
    ) -> list[_Quota]:
        """Unknown groups get their own proportion, up to half, and the groups divide the rest."""
        labelled_groups, unlabelled_groups = self.groups[labelled], self.groups[unlabelled]
        unknown = labelled[labelled_groups < 0]
        reserved = min(len(unknown), size // 2, -(-size * len(unknown) // len(labelled)))
        total = self._weight_of(labelled)
        quotas = [_Quota(unknown, reserved, self._weight_of(unknown) / total)]
        members = [
            (labelled[labelled_groups == group], unlabelled[unlabelled_groups == group])
            for group in range(self.num_groups)
        ]
        counts = _group_quotas([len(main) + len(spare) for main, spare in members], size - reserved)
        for (main, spare), count in zip(members, counts, strict=True):
            quotas.append(_Quota(main, min(count, len(main)), self._weight_of(main) / total))
            quotas.append(_Quota(spare, max(count - len(main), 0), 0.0))
        return quotas

    def _weight_of(self, nodes: NDArray[Any]) -> float:
        return len(nodes) if self.sample_weights is None else self.sample_weights[nodes].sum()

    def __getitem__(self, step: int) -> Seeds:
        nodes = np.concatenate([stratum.take(step) for stratum in self.strata])
        groups = self.groups[nodes] % (self.num_groups + 1)  # -1 sorts last
        order = np.argsort(groups, kind="stable")
        bounds = np.searchsorted(groups[order], np.arange(self.num_groups + 1))
        return Seeds(nodes[order], bounds.tolist(), self.weights[order])


def _group_quotas(sizes: Sequence[int], total: int) -> list[int]:
    """Half of `total` in equal parts, and the rest in proportion to the nodes that are left.

    Equal parts alone would leave the task with few nodes of the group that it mostly rests on.
    """
    equal = np.array(equal_shares(sizes, max(total // 2, min(total, 2 * len(sizes)))))
    left = np.cumsum([0, *(sizes - equal)])
    rest = min(total - equal.sum(), left[-1])
    return (equal + np.diff(left * rest // max(left[-1], 1))).tolist()


def equal_shares(sizes: Sequence[int], total: int) -> list[int]:
    """Divide `total` into whole numbers, as evenly as possible with none above its size."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], total // (len(sizes) - done))
        total -= shares[index]
    return shares
