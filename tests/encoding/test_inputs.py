"""The network's inputs, judged by what a logistic regression can make of them on new rows."""

import json
from dataclasses import asdict, replace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm, rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import dgl_fair
from dgl_fair.encoding.fitting import fit_robust
from tests.helpers import brief

COUNT = 6000


def people(columns, log_odds, random, links=None, **reading):
    label = (log_odds + random.logistic(size=COUNT) > 0).astype(int)
    nodes = pl.DataFrame(columns | {"label": label, "group": random.integers(2, size=COUNT)})
    ends = random.integers(COUNT, size=(2, 2 * COUNT)) if links is None else links
    edges = pl.DataFrame({"source": ends[0], "target": ends[1]})
    return dgl_fair.read_graph(nodes, edges, label="label", sensitive="group", **reading)


def fitted(graph):
    rows = graph.target_rows
    return fit_robust(graph, rows, np.arange(graph.num_nodes) % 4, use_degree=True)


def linear_auroc(graph):
    train, test = graph.split(kind="transductive")
    found = fitted(train)
    seen = found.encoding.scaled(found.training_values(train))[train.targets]
    new = found.encoding.scaled(found.encoding.values(test, test.targets))
    regression = LogisticRegression().fit(seen, train.labels[train.targets])
    return roc_auc_score(test.labels[test.targets], regression.decision_function(new))


SPOILERS = {
    "six outliers": lambda x: np.where(np.arange(COUNT) < 6, 1e9, x),
    "a missing-value code": lambda x: np.where(np.arange(COUNT) % 200 == 0, -9999999, x),
    "a heavy tail": lambda x: np.exp(4 * x),
    "timestamps with a code of 0": lambda x: np.where(np.arange(COUNT) % 200 == 0, 0, 1.7e9 + x),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_no_outlier_code_or_tail_costs_a_point(spoiler):
    x = np.random.default_rng(0).normal(size=COUNT)
    gaps = pl.Series(x[::-1]).scatter(0, None)  # which keeps the table in float64
    clean, spoilt = (
        linear_auroc(people({"x": values, "other": gaps}, 3 * x, np.random.default_rng(1)))
        for values in (x, SPOILERS[spoiler](x))
    )
    assert spoilt > clean - 0.01 > 0.88


def test_a_skewed_column_becomes_the_normal_scores_of_its_ranks():
    random = np.random.default_rng(0)
    x = random.lognormal(0, 2, COUNT)
    graph = people({"x": x}, 0, random)
    wanted, found = norm.ppf((rankdata(x) - 0.5) / COUNT), fitted(graph).encoding.values(graph)
    inside = np.abs(wanted) < 2.5
    np.testing.assert_allclose(found[inside, 0], wanted[inside], atol=0.05)


def test_a_well_behaved_array_keeps_its_width_and_its_values():
    graph = dgl_fair.generate_graph(20_000, features=32, mean_degree=6)
    values = fitted(graph).encoding.values(graph)
    assert values.shape == graph.features.shape
    assert (values == graph.features).mean() > 0.9998


def test_spikes_in_a_column_are_learnt():
    random = np.random.default_rng(0)
    amounts, effects = np.sort(random.integers(1, 99_999, 40)), random.choice([-3, 3], 40)
    which, has = random.integers(40, size=COUNT), random.random(COUNT) < 0.5
    log_odds = has * effects[which]
    graph = people(
        {"gain": has * amounts[which], "noise": random.normal(size=COUNT)}, log_odds, random
    )
    assert linear_auroc(graph) > roc_auc_score(graph.labels, log_odds) - 0.02
    assert fitted(graph).encoding.sources == ["gain", "noise", "gain"]


def test_categories_past_the_commonest_count_through_one_input():
    random = np.random.default_rng(0)
    town, effects = random.integers(300, size=COUNT), random.normal(0, 2, 300)
    graph = people({"town": [f"t{number}" for number in town]}, effects[town], random)
    assert linear_auroc(graph) > 0.78  # the 64 indicators alone give 0.62
    assert fitted(graph).encoding.width == 64 + 1


def test_no_training_input_rests_on_the_nodes_own_label():
    random = np.random.default_rng(0)
    town, effects = random.integers(300, size=COUNT), random.normal(0, 2, 300)
    graph = people({"town": [f"t{number}" for number in town]}, effects[town], random)
    found = fitted(graph)
    surprise = graph.labels - 1 / (1 + np.exp(-effects[town]))

    def leak(values):
        return np.corrcoef(values[:, -1], surprise)[0, 1]

    assert (
        abs(leak(found.training_values(graph))) < 0.03 < 0.05 < leak(found.encoding.values(graph))
    )


def test_the_degree_is_an_input_only_where_it_tells_and_survives_a_denser_graph():
    random = np.random.default_rng(0)
    reach = random.lognormal(0, 1, COUNT)
    links = random.choice(COUNT, (2, 8 * COUNT), p=reach / reach.sum())
    columns = {"x": random.normal(size=COUNT)}
    assert not fitted(people(columns, columns["x"], random, links)).encoding.degree
    graph = people(columns, 2 * np.log(reach), random, links)
    train, half = graph.split()
    model = brief(train, method="plain", hidden=32, epochs=20)
    assert model.model.encoding.relative_inputs
    twice_as_dense = graph.only(half.ids)
    sparse, dense = (
        roc_auc_score(half.labels, model.predict(g)["score"]) for g in (half, twice_as_dense)
    )
    assert dense > sparse > 0.78
    rates = [model.predict(g)["prediction"].mean() for g in (half, twice_as_dense)]
    assert rates[1] == pytest.approx(rates[0], abs=0.05)
    assert model.explain(half, half.ids[0]).columns["column"].sort().to_list() == [
        "the number of links",
        "x",
    ]


def test_where_whole_districts_are_denser_the_degree_counts_as_it_was_before_a_split(tmp_path):
    random, district = np.random.default_rng(0), np.arange(COUNT) // 100
    density = random.lognormal(0, 0.6, COUNT // 100)[district]
    first = random.choice(COUNT, 10 * COUNT, p=density / density.sum())
    links = first, district[first] * 100 + random.integers(100, size=len(first))
    graph = people({"x": random.normal(size=COUNT)}, 4 * np.log(density), random, links)
    train, half = graph.split()
    model = brief(train, method="plain", hidden=32, epochs=20)
    sparse, dense = (model.predict(g) for g in (half, graph.only(half.ids)))
    assert min(roc_auc_score(half.labels, found["score"]) for found in (sparse, dense)) > 0.85
    assert dense["prediction"].mean() == pytest.approx(sparse["prediction"].mean(), abs=0.05)
    half.save(tmp_path / "store")
    assert model.predict(dgl_fair.open_graph(tmp_path / "store")).equals(sparse)


def test_a_hubs_huge_value_moves_its_neighbours_no_more_than_a_large_one(plain, halves):
    test = halves[1]
    hub = np.diff(test.indptr).argmax()

    def scores(value):
        features = test.features.copy()
        features[hub, 0] = value
        return plain.predict_proba(replace(test, features=features))

    np.testing.assert_array_equal(scores(1e9), scores(5 * test.features[:, 0].std()))


def test_an_encoding_holds_nobodys_value():
    random = np.random.default_rng(0)
    rare = np.arange(COUNT) == 7
    columns = {
        "income": np.where(rare, 987654321, random.lognormal(9, 2, COUNT)),
        "settlement": pl.Series(np.where(rare, 81234.56, np.nan)).fill_nan(None),
        "bonus": np.where(rare, 5555.5, 0),
    }
    graph = people(columns, 3 * np.sin(np.log(columns["income"])), random)
    encoding = fitted(graph).encoding
    assert encoding.effects
    stored = []
    json.loads(json.dumps(asdict(encoding)), parse_float=lambda text: stored.append(float(text)))
    assert not np.isin(np.float32(columns["income"]), np.float32(stored)).any()
    assert max(stored) < np.sort(columns["income"])[-5]
    for name in ("settlement", "bonus"):
        assert np.ptp(encoding.values(graph)[:, encoding.names.index(name)]) == 0


def test_a_vector_keeps_its_geometry_whatever_one_row_holds():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(COUNT, 6)) * [8, 4, 2, 1, 0.5, 0.1]
    vectors[0] = 1e9
    graph = people({"embedding": vectors.tolist()}, vectors[:, 0] ** 2 - 30, random)
    encoding = fitted(graph).encoding
    inputs = encoding.scaled(encoding.values(graph))
    ratios = pdist(inputs[1:100]) / pdist(vectors[1:100])
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=1e-3)
    assert inputs[1:].var(0).mean() == pytest.approx(1, abs=0.05)
    assert np.abs(inputs[0]).max() < 10


@pytest.mark.parametrize("backbone", ["sage", "gcn"])
def test_a_categorys_effect_never_reaches_a_neighbour(backbone):
    random = np.random.default_rng(0)
    town, effects = random.integers(300, size=COUNT), random.normal(0, 2, 300)
    graph = people({"town": [f"t{number}" for number in town]}, effects[town], random)
    model = brief(graph, method="plain", backbone=backbone, hidden=32, layers=3, epochs=5).model
    given = model.surroundings(graph)
    values, hub = given.table.values.clone(), np.diff(graph.indptr).argmax()
    values[0, hub, model.encoding.category_effect_inputs] += 5
    changed = model.logits(given._replace(table=given.table._replace(values=values)))
    moved = (changed != model.logits(given)).any(1).nonzero()[:, 0].tolist()
    assert moved == ([hub] if backbone == "sage" else [])
