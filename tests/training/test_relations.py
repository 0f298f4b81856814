"""Models learn from weights, things, tables and bare structure, and from nothing after a date."""

import tracemalloc
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import dgl_fair
from dgl_fair import InputError
from dgl_fair.encoding.encoding import Encoding
from tests.helpers import brief, read, same_weights

COUNT = 6000


def people(random, count=COUNT):
    columns = {f"x{place}": random.normal(size=count) for place in range(4)}
    return pl.DataFrame({"id": np.arange(count), "group": random.integers(2, size=count)} | columns)


def pairs(random, size, count=COUNT):
    ends = random.integers(count, size=(2, size))
    return pl.DataFrame({"source": ends[0], "target": ends[1]}).filter(ends[0] != ends[1])


def both_ways(links):
    return pl.concat([links, links.with_columns(source="target", target="source")])


def for_everyone(values, count=COUNT):
    """A frame of `id` and `value` as an array, with zeros for the ids that it lacks."""
    out = np.zeros(count)
    out[values["id"]] = values["value"]
    return out


def weighted_mean(nodes, payments):
    joined = both_ways(payments).join(nodes, left_on="source", right_on="id")
    mean = pl.col("amount").dot("x0") / pl.col("amount").sum()
    return for_everyone(joined.group_by(id="target").agg(value=mean), len(nodes))


def sharers_mean(nodes, devices):
    """By forming every pair."""
    others = devices.join(devices, on="device").filter(pl.col("id") != pl.col("id_right"))
    others = others.join(nodes, left_on="id_right", right_on="id")
    each = others.group_by("id", "device").agg(pl.col("x0").mean(), pl.col("amount").first())
    mean = pl.col("amount").dot("x0") / pl.col("amount").sum()
    return for_everyone(each.group_by("id").agg(value=mean), len(nodes))


def degree(links):
    return for_everyone(both_ways(links).unique().group_by(id="target").agg(value=pl.len()))


def heavy_links(random, nodes):
    payments = pairs(random, 40 * COUNT)
    amounts = np.where(random.random(len(payments)) < 0.05, 1000, 1)
    payments = payments.with_columns(amount=amounts * random.uniform(0.5, 1.5, len(payments)))
    return [payments], {"weight": "amount"}, lambda tables: weighted_mean(nodes, tables[0])


def shared_devices(random, nodes):
    owners = np.append(np.arange(COUNT), random.integers(COUNT, size=COUNT // 3))
    devices = pl.DataFrame({"id": owners, "device": random.integers(COUNT // 6, size=len(owners))})

    def rule(tables):
        return sharers_mean(nodes, tables[1].with_columns(amount=1.0))

    return [pairs(random, 5 * COUNT), devices.unique(maintain_order=True)], {"via": "device"}, rule


def two_tables(random, nodes):
    """Half of the people have more links in the first table, and only to each other."""
    first = pl.concat([pairs(random, 3 * COUNT), pairs(random, 2 * COUNT, COUNT // 2)])
    tables = [first, pairs(random, 5 * COUNT)]
    return tables, {}, lambda tables: degree(tables[0]) - degree(tables[1])


def bare_structure(random, nodes):
    """Half of the people have more links, and only to each other."""
    links = pl.concat([pairs(random, 3 * COUNT), pairs(random, 3 * COUNT, COUNT // 2)])
    return [links], {"drop": nodes.columns[2:]}, lambda tables: np.log1p(degree(tables[0]))


def aurocs(make, seed=0, **options):
    """A model's on the test half, and that of the rule that made the labels, on the same links."""
    random = np.random.default_rng(seed)
    nodes = people(random)
    tables, keywords, rule = make(random, nodes)
    signal = rule(tables)
    label = (signal - signal.mean()) / signal.std() + 0.4 * random.normal(size=COUNT) > 0
    train, test = read(nodes.with_columns(label=label), tables, **keywords).split()
    scores = dgl_fair.FairNodeClassifier(**options).fit(train).predict(test)["score"]
    inside = pl.all_horizontal(pl.exclude("amount", "device").is_in(test.ids.to_list()))
    best = rule([table.filter(inside) for table in tables])[test.ids]
    return roc_auc_score(test.labels, scores), roc_auc_score(test.labels, best)


@pytest.mark.parametrize("make", [heavy_links, shared_devices, two_tables, bare_structure])
def test_a_model_comes_within_four_points_of_the_rule(make):
    found, best = aurocs(make, hidden=32)
    assert best > 0.7
    assert found > best - 0.04


def test_large_things_and_a_sparse_table_move_no_rate_when_the_graph_grows():
    random = np.random.default_rng(0)
    nodes = people(random, 2000).with_columns(city=random.integers(4, size=2000))
    nodes = nodes.with_columns(label=pl.col("x0") + random.normal(size=2000) > 0)
    graph = read(nodes, [pairs(random, 40_000, 2000), pairs(random, 300, 2000)], via="city")
    half = graph.split()[0]
    model = dgl_fair.FairNodeClassifier(method="plain", hidden=32).fit(half)
    then, now = (model.predict_proba(g, only=half.ids)[:, 1].mean() for g in (half, graph))
    assert now == pytest.approx(then, abs=0.03)


@pytest.fixture(scope="module")
def lender():
    """The tables of 900 people, with every kind of link and a time in each."""
    random = np.random.default_rng(1)

    def dated(table):
        when = np.datetime64("2025-01-01") + random.integers(540, size=len(table))
        return table.with_columns(when=when, amount=random.integers(1, 9999, len(table)))

    nodes = dated(people(random, 900)).rename({"amount": "exposure"})
    nodes = nodes.with_columns(label=pl.col("x0") > 0, account=1e9 + pl.col("x1") * 50)
    devices = {"id": random.integers(900, size=1200), "device": random.integers(400, size=1200)}
    links = pairs(random, 20_000, 900), pairs(random, 2000, 900), pl.DataFrame(devices)
    return nodes, [dated(links[0]), dated(links[1]).drop("amount"), dated(links[2])]


ALL = {"weight": "amount", "via": "device", "time": "when", "sample_weight": "exposure"}


def test_nothing_after_the_date_reaches_training(lender):
    nodes, tables = lender
    later, random = pl.col("when") > date(2026, 1, 1), np.random.default_rng(2)

    def changed(table, **columns):
        return table.with_columns(
            pl.when(later).then(value).otherwise(name).alias(name)
            for name, value in columns.items()
            if name in table.columns
        )

    newcomer = nodes.filter(later)[:1].with_columns(id=pl.lit(-1, pl.Int64))
    nodes_now = changed(
        pl.concat([newcomer, nodes]), x0=-5, x1=1e6, account=0, group=2, label=True, exposure=1e6
    )
    tables_now = []
    for table in tables:
        anyone = pl.Series(random.integers(-1, 900, len(table)))
        table = changed(table, amount=1e9, source=anyone, id=anyone, device=pl.col("id") - 50)
        tables_now.append(pl.concat([table.filter(later)[:99], table]))
    graphs = read(nodes, tables, **ALL), read(nodes_now, tables_now, **ALL)
    one, other = (brief(graph.split(after="2026-01-01")[0], hidden=32) for graph in graphs)
    assert same_weights(one, other)
    assert (one.schema, one.model.encoding) == (other.schema, other.model.encoding)
    assert not same_weights(one, brief(graphs[0].split(after="2026-01-02")[0], hidden=32))


def test_a_saved_model_needs_only_the_tables_in_any_unit(lender, tmp_path):
    nodes, tables = lender
    model = brief(graph := read(nodes, tables, **ALL))
    model.save(tmp_path)
    model, scores = dgl_fair.load(tmp_path), model.predict(graph)["score"].to_numpy()
    dollars = [tables[2], tables[0].with_columns(pl.col("amount") / 100), tables[1]]
    bare = nodes.drop("label", "group", "when", "exposure")
    again = dgl_fair.read_graph(bare, dollars, schema=model.schema)
    np.testing.assert_allclose(model.predict(again)["score"], scores, atol=1e-6)
    np.testing.assert_allclose(
        model.predict(graph, only=[7, 3])["score"], scores[[7, 3]], atol=1e-6
    )
    explained = model.explain(graph, 7)
    assert explained.score == pytest.approx(scores[7], abs=1e-6)
    assert "x0 of those with the same 'device'" in explained.columns["column"]
    flat = [tables[0].with_columns(amount=1), *tables[1:]]
    assert np.abs(model.predict(read(nodes, flat, **ALL))["score"] - scores).max() > 1e-3
    with pytest.raises(InputError, match="has weights, unlike in this graph"):
        model.predict(read(nodes, tables, via="device"))


def test_a_certificate_holds_where_one_heavy_link_stretches_it():
    """Node 0 hears from two nodes, and nearly only from the one that itself hears from many."""
    sources, targets = [1, 2, *range(3, 40)], [0, 0, *[1] * 37]
    links = pl.DataFrame({"source": sources, "target": targets, "amount": [999] + [1] * 38})
    nodes = people(np.random.default_rng(0), 40).with_columns(label=pl.col("x0") > 0)
    graph = read(nodes, links, weight="amount", directed=True)
    model = brief(graph, backbone="gin", method="plain", first_hop="sampled")
    flat = read(nodes, links.with_columns(amount=1), weight="amount", directed=True)
    bound, flat_bound = (model.certify(g, only=[0])["score_bound"][0] for g in (graph, flat))
    scale = model.model.network.layers[0].neighbor_scale
    stretches = [1 + 2 * scale + 2 * scale * (1 + 37 * scale * share) for share in (0.999, 0.5)]
    assert bound / flat_bound == pytest.approx(stretches[0] / stretches[1], rel=1e-4)


def test_the_inputs_of_shared_things_are_those_of_every_pair(lender):
    nodes, (*_, devices) = lender
    graph = read(nodes["id", "label", "group", "x0"], devices, via="device", weight="amount")
    encoding = Encoding.fit(graph)
    summed = devices.group_by("id", "device").agg(pl.col("amount").sum())
    others = summed.with_columns(n=pl.len().over("device") - 1).group_by("id")
    counts = [for_everyone(others.agg(value=n), 900) for n in (pl.len(), pl.col("n").sum())]
    means = np.where(counts[1] > 0, sharers_mean(nodes, summed), nodes["x0"].mean())
    wanted = np.column_stack([nodes["x0"], *np.log1p(counts), means])
    np.testing.assert_allclose(encoding.values(graph), wanted, atol=1e-6)
    rows = np.array([800, 5, 5, 17])
    np.testing.assert_array_equal(encoding.values(graph, rows), encoding.values(graph)[rows])


def test_a_hundred_thousand_people_share_one_thing_in_little_memory():
    nodes = people(np.random.default_rng(0), 100_000).with_columns(label=True, merchant=1)
    Encoding.fit(few := read(nodes[:50], None, via="merchant")).values(few)  # which compiles
    tracemalloc.start()
    graph = read(nodes, None, via="merchant")
    values = Encoding.fit(graph).values(graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * len(nodes)
    wanted = (nodes["x0"].sum() - nodes["x0"]) / 99_999
    np.testing.assert_allclose(values[:, 4], wanted, atol=1e-7)


def test_those_who_share_a_thing_are_not_taken_for_independent():
    random = np.random.default_rng(0)
    nodes = people(random, 3000).with_columns(label=None, home=pl.col("id") // 30)
    nodes = nodes.with_columns(group=pl.col("home") % 2)
    scores = random.random(100).repeat(30)
    linked = dgl_fair.audit_scores(read(nodes, None, via="home", label=None), scores)
    apart = dgl_fair.audit_scores(read(nodes, pl.DataFrame(), label=None), scores)
    widths = [np.ptp(report["intervals"]["positive_rate"]) for report in (linked, apart)]
    assert widths[0] > 4 * widths[1]
    assert linked["homophily"]["observed"] == 1
