import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import dgl_fair
from dgl_fair.decision.uncertainty import gap_interval, group_rates, rate_intervals

NO_LINKS = pl.DataFrame(schema={"source": pl.Int64, "target": pl.Int64})
#: Head counts, what depends on how sure a figure is, and what does not describe the decisions.
OTHER_KEYS = {"nodes", "effective_nodes", "unlabelled", "unknown_group", "about", "importance"}
OTHER_KEYS |= {"intervals", "interval", "ratio_interval", "nodes_needed", "status", "proxies"}


def figures(content, path=()):
    if isinstance(content, dict | list):
        pairs = content.items() if isinstance(content, dict) else enumerate(content)
        inner = (figures(part, (*path, key)) for key, part in pairs if key not in OTHER_KEYS)
        return {key: value for found in inner for key, value in found.items()}
    return {path: content}


@pytest.mark.parametrize(("classes", "operating_point"), [(2, {"positive_rate": 0.3}), (3, {})])
def test_whole_weights_give_the_figures_of_repeated_rows(classes, operating_point):
    random = np.random.default_rng(0)
    scores, group = random.dirichlet(np.ones(classes), 4000), random.integers(3, size=4000)
    label = (scores + random.random(scores.shape)).argmax(1)
    weight = random.integers(3, size=4000) + 2 * (scores[:, 1] > 0.5) * (group == 1)
    people = pl.DataFrame({"label": label, "group": group, "weight": weight})
    repeats = np.arange(4000).repeat(weight)

    def audit(table, scores, **given):
        graph = dgl_fair.read_graph(table, NO_LINKS, label="label", sensitive="group", **given)
        return dgl_fair.audit_scores(graph, scores, **operating_point).to_dict()

    weighted = audit(people, scores, sample_weight="weight")
    repeated = audit(people[repeats].drop("weight"), scores[repeats])
    assert len(figures(weighted)) > 100
    assert figures(weighted) == pytest.approx(figures(repeated), abs=1e-9)
    assert weighted["parity_gap"] > audit(people.drop("weight"), scores)["parity_gap"] + 0.1
    assert weighted["effective_nodes"] == pytest.approx(weight.sum() ** 2 / (weight**2).sum())
    wider = np.ptp(weighted["intervals"]["auroc"]) / np.ptp(repeated["intervals"]["auroc"])
    assert wider == pytest.approx((len(repeats) / weighted["effective_nodes"]) ** 0.5, rel=0.1)
    scaled = audit(people.with_columns(pl.col("weight") / 1024), scores, sample_weight="weight")
    assert figures(list(scaled["intervals"].values())) == pytest.approx(
        figures(list(weighted["intervals"].values()))
    )


def rates(outcomes, groups, weights, clusters=None):
    counted = np.ones((len(groups), 1), bool)
    given = {"outcomes": outcomes[:, None], "counted": counted, "groups": groups}
    return group_rates(**given, clusters=clusters, num_groups=2, weights=weights)


def test_an_interval_is_wilsons_at_the_effective_size():
    weights = np.tile([1.0, 1, 1, 3], 40)  # worth 240² ÷ 480 = 120 equal nodes
    found = rate_intervals(*rates(np.arange(160) < 40, np.zeros(160, int), weights))[0, 0]
    assert found == pytest.approx(binomtest(30, 120).proportion_ci(method="wilson"))


def test_the_interval_covers_the_gap_under_very_uneven_weights():
    random, groups, covered = np.random.default_rng(0), np.arange(600) % 2, []
    for _ in range(200):
        chosen, weights = random.random(600) < 0.3 + 0.2 * groups, random.lognormal(0, 1.2, 600)
        low, high = gap_interval(*rates(chosen, groups, weights, np.arange(600)))
        covered.append(low <= 0.2 <= high)
    assert 0.92 <= np.mean(covered) < 1
