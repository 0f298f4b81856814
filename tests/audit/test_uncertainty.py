import numpy as np
import pytest
from scipy import sparse
from scipy.stats import binomtest

from dgl_fair.decision.uncertainty import (
    criterion_rates,
    gap_interval,
    group_rates,
    lowest_ratio,
    pair_errors,
    ratio_interval,
    widest_gap,
)
from dgl_fair.graph.communities import clusters, communities, hubs
from dgl_fair.graph.csc import to_csc

NODES = 6000


def in_communities(random, size):
    """Communities share a level of merit and lean to one group. By symmetry the gap is zero."""
    home = np.arange(NODES) // size
    merit = random.normal(size=NODES)[home] + 2 * random.normal(size=NODES)
    groups = random.integers(2, size=NODES)[home] ^ (random.random(NODES) < 0.1)
    sources = np.arange(NODES).repeat(6)
    return merit, groups, (sources, home[sources] * size + random.integers(size, size=6 * NODES))


def around_hubs(random):
    """Each of 40 hubs is followed by people of one group, who also link at random."""
    groups = np.arange(NODES) % 2
    followed = 2 * random.integers(20, size=NODES) + groups
    ends = np.arange(NODES).repeat(2), np.c_[followed, random.permutation(NODES)].ravel()
    return random.normal(size=NODES), groups, ends


def parity(merit, groups, ends, pull=2.0):
    """The rates of a rule that adds the neighbours' mean merit to one's own."""
    indptr, indices = to_csc([ends], NODES, directed=False)
    links = sparse.csr_array((np.ones(len(indices)), indices, indptr), (NODES, NODES))
    said = (merit + pull * (links @ merit) / np.diff(indptr).clip(1) > 0).astype(int)
    return criterion_rates(
        "parity",
        labels=said,
        predictions=said,
        groups=groups,
        clusters=clusters(indptr, indices),
        num_classes=2,
        num_groups=2,
    )


@pytest.mark.parametrize("size", [5, 30, 200, "hubs"])
def test_the_interval_covers_the_true_gap_of_linked_nodes(size):
    random = np.random.default_rng(0)
    found = [
        parity(*(around_hubs(random) if size == "hubs" else in_communities(random, size)))
        for _ in range(150)
    ]
    assert np.mean([gap_interval(*rates)[0] == 0 for rates in found]) >= 0.9
    assert np.mean([ratio_interval(*rates)[1] == 1 for rates in found]) >= 0.9
    as_independent = [gap_interval(rates, counts, 0 * linked) for rates, counts, linked in found]
    assert np.mean([low == 0 for low, _ in as_independent]) < 0.8


def newcombe(rates, counts):
    low, high = np.argsort(rates)
    wilson = [
        binomtest(round(rate * count), round(count)).proportion_ci(method="wilson")
        for rate, count in zip(rates, counts, strict=True)
    ]
    gap = rates[high] - rates[low]
    return (
        max(gap - np.hypot(rates[high] - wilson[high].low, wilson[low].high - rates[low]), 0),
        gap + np.hypot(wilson[high].high - rates[high], rates[low] - wilson[low].low),
    )


def test_independent_nodes_get_about_newcombes_interval():
    random = np.random.default_rng(0)
    for _ in range(20):
        groups = random.integers(2, size=NODES)
        ends = tuple(random.integers(NODES, size=(2, 4 * NODES)))
        rates, counts, covariance = parity(random.normal(size=NODES) + groups, groups, ends, 0)
        wanted = newcombe(rates[:, 0], counts[:, 0])
        assert gap_interval(rates, counts, 0 * covariance) == pytest.approx(wanted)
        assert np.ptp(gap_interval(rates, counts, covariance)) < 1.25 * np.ptp(wanted)


def test_the_covariance_is_that_of_leaving_out_each_cluster(monkeypatch):
    monkeypatch.setattr("dgl_fair.decision.uncertainty.CUT_LINKS", 0)
    random = np.random.default_rng(0)
    outcomes, counted = random.random((300, 2)), random.random((300, 2)) < 0.7
    groups, partition = random.integers(-1, 3, 300), random.integers(12, size=300)
    found = group_rates(
        outcomes=outcomes, counted=counted, groups=groups, clusters=partition, num_groups=4
    )
    for condition in range(2):
        keeps = [counted[:, condition] & (partition != left_out) for left_out in range(-1, 12)]
        rates = np.array(
            [[outcomes[keep & (groups == g), condition].mean() for g in range(3)] for keep in keeps]
        )
        moves = rates[1:] - rates[0]
        assert found.rates[:3, condition] == pytest.approx(rates[0])
        assert found.covariance[condition, :3, :3] == pytest.approx(moves.T @ moves)
        error = pair_errors(found.covariance)[condition, 0, 2]
        assert error == pytest.approx(np.linalg.norm(moves[:, 0] - moves[:, 2]))
    assert np.isnan(found.rates[3]).all()


def test_a_group_without_nodes_does_not_hide_the_others():
    rates, counts = np.array([[0.2], [np.nan], [0.5]]), np.array([[1000], [0], [1000]])
    none = np.zeros((1, 3, 3))
    assert (widest_gap(rates), lowest_ratio(rates)) == pytest.approx((0.3, 0.4))
    assert gap_interval(rates, counts, none) == pytest.approx(newcombe([0.2, 0.5], [1000, 1000]))
    katz = 0.4 * np.exp(np.array([-1.96, 1.96]) * np.sqrt(0.8 / 200 + 0.5 / 500))
    assert ratio_interval(rates, counts, none) == pytest.approx(katz, abs=0.002)
    assert np.isnan(
        [widest_gap(rates[:2]), *gap_interval(rates[:2], counts[:2], none[:, :2, :2])]
    ).all()


@pytest.mark.parametrize("as_if_huge", [False, True])
def test_planted_communities_are_found_in_any_order_of_nodes(as_if_huge, monkeypatch):
    if as_if_huge:
        monkeypatch.setattr("dgl_fair.graph.communities._MANY_EDGES", 0)
        monkeypatch.setattr("dgl_fair.graph.communities._SAMPLED_LINKS", 10)
    random = np.random.default_rng(0)
    place = random.permutation(NODES)
    ends = [place[end] for end in in_communities(random, 100)[2]]
    found = communities(*to_csc([ends], NODES + 3, directed=False))
    assert (np.ptp(found[place].reshape(-1, 100), axis=1) == 0).all()
    assert len(set(found)) == NODES // 100 + 3


def test_a_star_is_still_many_clusters():
    star = to_csc([(np.zeros(999, int), np.arange(1, 1000))], 1000, directed=False)
    assert np.bincount(communities(*star)).max() <= 50
    assert hubs(*star).tolist() == list(range(1000))
