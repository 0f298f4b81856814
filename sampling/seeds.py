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


class _Stratum:
    """Deals `quota` nodes a step from a deck that is shuffled when too few are left."""

    def __init__(self, nodes: NDArray[Any], quota: int, weight: float, key: list[int]) -> None:
        self.nodes, self.quota, self.key = nodes.astype(np.int32), quota, key
        self.weights = np.full(quota, weight / quota, np.float32)
        self._round, self._deck = -1, self.nodes

    def deal(self, step: int) -> NDArray[np.int32]:
        round_, hand = divmod(step, len(self.nodes) // self.quota)
        if round_ != self._round and self.quota < len(self.nodes):
            shuffled = np.random.default_rng([*self.key, round_]).permutation(self.nodes)
            self._round, self._deck = round_, shuffled
        return self._deck[hand * self.quota : (hand + 1) * self.quota]


class SeedBatches:
    """The seeds of any step, which depend on `seed` and the step's number alone.

    With `balance`, each group gets an equal share of the batch, so that a small group's
    distribution is seen as sharply as a large one's. Where a group has too few labelled nodes for
    its share, unlabelled ones fill it at no weight. No node stands twice in a batch.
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
    ) -> None:
        self.groups, self.num_groups = groups, num_groups
        hands = [(labelled, min(size, len(labelled)), 1.0)]
        if balance and size >= 2 * (num_groups + 1):
            hands = self._balanced(labelled, unlabelled, size)
        self.strata = [
            _Stratum(nodes, quota, weight, [seed, index])
            for index, (nodes, quota, weight) in enumerate(hands)
            if quota
        ]
        self.weights = np.concatenate([stratum.weights for stratum in self.strata])

    def _balanced(
        self, labelled: NDArray[Any], unlabelled: NDArray[Any], size: int
    ) -> list[tuple[NDArray[Any], int, float]]:
        own, spare = self.groups[labelled], self.groups[unlabelled]
        unknown = labelled[own < 0]
        quota = min(len(unknown), size // 2, -(-size * len(unknown) // len(labelled)))
        hands = [(unknown, quota, len(unknown) / len(labelled))]
        pools = [(labelled[own == g], unlabelled[spare == g]) for g in range(self.num_groups)]
        shares = equal_shares([len(first) + len(second) for first, second in pools], size - quota)
        for (first, second), share in zip(pools, shares, strict=True):
            hands.append((first, min(share, len(first)), len(first) / len(labelled)))
            hands.append((second, max(share - len(first), 0), 0.0))
        return hands

    def __getitem__(self, step: int) -> Seeds:
        nodes = np.concatenate([stratum.deal(step) for stratum in self.strata])
        groups = self.groups[nodes] % (self.num_groups + 1)  # -1 sorts last
        order = np.argsort(groups, kind="stable")
        bounds = np.searchsorted(groups[order], np.arange(self.num_groups + 1))
        return Seeds(nodes[order], bounds.tolist(), self.weights[order])


def equal_shares(sizes: Sequence[int], total: int) -> list[int]:
    """Divide `total` as evenly as the sizes allow."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], total // (len(sizes) - done))
        total -= shares[index]
    return shares
