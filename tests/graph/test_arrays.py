import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.metrics import roc_auc_score

import dgl_fair
from dgl_fair import Graph, InputError
from tests.helpers import brief, edge_set

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4)).astype(np.float32)
Y, S = (X[:, 3] > 0).astype(int), RANDOM.integers(2, size=200)
PAIRS = RANDOM.integers(200, size=(500, 2))
ONE_WAY = {(a, b) for a, b in PAIRS.tolist() if a != b}
BOTH_WAYS = ONE_WAY | {(b, a) for a, b in ONE_WAY}
MATRIX = scipy.sparse.csr_array((np.ones(len(ONE_WAY)), np.array([*ONE_WAY]).T), (200, 200))
TRAIN, VALIDATION, TEST = (np.arange(200) % 4 == role for role in range(3))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "edges",
    [
        PAIRS,
        PAIRS.tolist(),
        PAIRS.astype(float),
        torch.tensor(PAIRS.T),
        tuple(PAIRS.T),
        MATRIX,
        scipy.sparse.coo_matrix(MATRIX),
        MATRIX.toarray(),
        torch.tensor(MATRIX.toarray()).to_sparse(),
    ],
)
def test_every_form_of_the_edges_gives_the_same_graph(edges, directed):
    graph = Graph.from_arrays(X, edges, directed=directed)
    assert edge_set(graph) == (ONE_WAY if directed else BOTH_WAYS)
    assert graph.schema.directed == directed


@pytest.mark.parametrize(
    "x",
    [
        X.astype(float),
        np.asfortranarray(X),
        torch.tensor(X, requires_grad=True),
        torch.tensor(X).to_sparse(),
        scipy.sparse.csc_matrix(X),
        pd.DataFrame(X),
    ],
)
def test_every_form_of_the_features_gives_the_same_graph(x):
    shared = Graph.from_arrays(X, PAIRS)
    assert np.shares_memory(shared.features, X)
    assert Graph.from_arrays(x, PAIRS).digest == shared.digest


@pytest.mark.parametrize(
    ("label", "classes"),
    [
        ([3, -1, 7], [3, 7]),
        (torch.tensor([[0.0], [np.nan], [1.0]]), [0, 1]),
        (["no", None, "yes"], ["no", "yes"]),
        (pd.Series([False, pd.NA, True], dtype="boolean"), [0, 1]),
    ],
)
def test_labels_may_be_unknown(label, classes):
    graph = Graph.from_arrays(X[:3], [], label=label)
    assert (graph.labels.tolist(), graph.schema.classes) == ([0, -1, 1], classes)


@pytest.mark.parametrize("sensitive", [1, -4, S, np.array(["f", "m"])[S]])
def test_a_group_that_is_a_column_is_no_input(sensitive, tmp_path):
    x = np.insert(X, 1, 2 * S - 1, axis=1)
    graph = Graph.from_arrays(x, PAIRS, label=Y, sensitive=sensitive)
    np.testing.assert_array_equal(graph.features, X)
    np.testing.assert_array_equal(graph.groups, S)
    brief(graph, epochs=40, method="plain").save(tmp_path)
    model = dgl_fair.load(tmp_path)
    x[:, 1] = 0
    for new in (x, X):  # neither comes with its groups
        assert model.predict(Graph.from_arrays(new, PAIRS)).equals(model.predict(graph))
    assert model.explain(graph, X[:, 3].argmax()).columns["column"][0] == "feature 4"


def test_several_attributes_and_a_groups_indicators():
    region = np.arange(200) % 3
    x = np.column_stack([np.eye(3)[region], X, S])
    graph = Graph.from_arrays(x, PAIRS, sensitive={"sex": 7, "region": region})
    np.testing.assert_array_equal(graph.features, X)
    names = [f"{a} & {b}" for a, b in zip(S, region, strict=True)]
    assert [graph.schema.groups[group] for group in graph.groups] == names


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": np.where(np.arange(200)[:, None] == 7, np.nan, X)}, "nan at node 7, column 0"),
        ({"x": [["a"]] * 200}, "must hold numbers"),
        ({"edges": [(0, 1), (2, 200), (3, 4)]}, "Edge 1 names the node 200"),
        ({"edges": [(0, 1.5)]}, "names the node 1.5"),
        ({"edges": np.zeros((5, 3), int)}, r"shape \(5, 3\)"),
        ({"edges": MATRIX[:100]}, "a row and a column for each"),
        ({"label": Y[1:]}, "one value for each of the 200"),
        ({"sensitive": 0}, "200 different values"),
        ({"sensitive": 4}, "x has 4 columns"),
        ({"train_mask": TRAIN, "test_mask": [8]}, "Node 8 is in both train_mask and test_mask"),
        ({"train_mask": np.ones((200, 10), bool)}, "holds 10 splits"),
        ({"val_mask": TRAIN[1:]}, "val_mask must hold a boolean for each"),
    ],
)
def test_bad_arrays_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        Graph.from_arrays(**{"x": X, "edges": PAIRS} | given)


def pyg_data(**changes):
    from torch_geometric.data import Data

    parts = {"x": X, "y": Y, "s": S, "edge_index": np.array([*BOTH_WAYS]).T}
    parts |= {"train_mask": TRAIN, "val_mask": VALIDATION, "test_mask": TEST} | changes
    return Data(**{name: torch.tensor(part) for name, part in parts.items()})


def test_pygs_edges_keep_their_direction():
    from torch_geometric.data import HeteroData
    from torch_geometric.transforms import ToSparseTensor

    assert not Graph.from_pyg(pyg_data()).schema.directed
    data = pyg_data(edge_index=np.array([*ONE_WAY]).T)
    for form in (data, ToSparseTensor(layout=torch.sparse_coo)(data)):
        assert edge_set(graph := Graph.from_pyg(form)) == ONE_WAY
        assert graph.schema.directed
    with pytest.raises(InputError, match="no attribute 'sex'"):
        Graph.from_pyg(data, sensitive="sex")
    with pytest.raises(InputError, match="to_homogeneous"):
        Graph.from_pyg(HeteroData())


def test_weights_come_as_an_array_in_a_matrix_or_from_pyg():
    amounts = MATRIX.multiply(np.arange(1, 201))
    both = (amounts + amounts.T).tocoo()
    one_way, pairs = amounts.tocoo(), np.array(both.coords)
    for graph in (
        Graph.from_arrays(X, one_way.coords, weight=one_way.data),
        Graph.from_arrays(X, amounts),
        Graph.from_arrays(X, both),
        Graph.from_pyg(pyg_data(edge_index=pairs, edge_weight=both.data)),
    ):
        assert not graph.schema.directed
        np.testing.assert_array_equal(graph.links[0].matrix().toarray(), both.toarray())
    assert Graph.from_arrays(X, 3 * MATRIX).weights is None
    with pytest.raises(InputError, match=r"weight holds -1\.0 in row 0"):
        Graph.from_arrays(X, PAIRS, weight=-np.ones(500))


def from_dgl(data):
    g = Graph.from_pyg(data, sensitive="s").to_dgl()
    g.ndata.update({name: data[name] for name in ("train_mask", "val_mask", "test_mask")})
    return Graph.from_dgl(g, features="x", label="y", sensitive="s")


@pytest.mark.parametrize("convert", [lambda data: Graph.from_pyg(data, sensitive="s"), from_dgl])
def test_masks_are_the_split(convert):
    graph = convert(pyg_data())
    np.testing.assert_array_equal(graph.split()[1].ids, np.flatnonzero(TEST))
    model = brief(graph, epochs=20)
    other = brief(convert(pyg_data(y=np.where(TRAIN | VALIDATION, Y, 1 - Y))), epochs=20)
    assert other.predict(graph).equals(model.predict(graph))
    wanted = roc_auc_score(Y[TEST], model.predict(graph)["score"].to_numpy()[TEST])
    assert model.score(graph, only=TEST) == pytest.approx(wanted)
    with pytest.raises(InputError, match="labelled nodes"):
        model.score(Graph.from_arrays(X, PAIRS))
