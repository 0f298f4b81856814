import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import dgl_fair
from dgl_fair import FairNodeClassifier, InputError, ModelWarning
from dgl_fair.graph.splits import assign_folds
from dgl_fair.model.inputs import structure
from dgl_fair.nn.backbones import build_network
from dgl_fair.nn.layer import Table
from dgl_fair.nn.network import Shape
from dgl_fair.objectives.nifty import Views
from dgl_fair.sampling.block import relative_weights
from dgl_fair.sampling.neighbors import sample_blocks
from tests.helpers import brief, cli, same_weights

dgl = pytest.importorskip("dgl")


class Attention(nn.Module):
    """Layers of two widths, with heads, dropout, running statistics and a frozen weight."""

    def __init__(self, in_feats, width=6):
        super().__init__()
        self.first, self.second = dgl.nn.GATConv(in_feats, 4, 2), dgl.nn.SAGEConv(8, width, "mean")
        self.norm, self.dropout = nn.BatchNorm1d(8), nn.Dropout(0.2)
        self.fixed = nn.Parameter(torch.ones(width), requires_grad=False)

    def forward(self, blocks, x):
        heads = self.first(blocks[0], x)
        h = self.dropout(self.norm(heads.flatten(1)).relu())
        return [heads, self.fixed * self.second(blocks[1], h, blocks[1].edata["w"])]


@pytest.fixture(scope="module")
def model(small):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "On new people")
        return brief(small, backbone=Attention, epochs=12)


def test_it_learns_and_scores_as_the_module_does_on_the_whole_graph(model, small):
    trained, g = model.model, small.to_dgl().add_self_loop()
    g.edata["w"] = torch.ones(g.num_edges())
    x = trained.surroundings(small).table.dense()[0] * trained.network.inputs_read
    embedding = torch.cat([copy([g, g], x)[-1] for copy in trained.network.copies], dim=1)
    wanted = trained.decision.logits(embedding).softmax(1)[:, 1]
    np.testing.assert_allclose(model.predict(small)["score"], wanted, atol=1e-5)
    np.testing.assert_allclose(
        model.predict(small, only=[9, 3, 9])["score"], wanted[[9, 3, 9]], atol=1e-5
    )
    assert model.score(small) > 0.7
    assert model.forecast_["gap"] is not None
    for copy in trained.network.copies:
        assert copy.fixed.eq(1).all()
        assert (copy.norm.running_var - 1).abs().max() > 0.1


def test_no_copy_learns_from_the_labels_that_it_leaves_out(small):
    def first_copy(flip):
        folds = assign_folds(600, seed=0)
        rows, labels = np.flatnonzero(folds == 0), small.labels.copy()
        labels[rows] = np.roll(labels[rows], flip)
        graph = replace(small, labels=labels)
        trained = brief(
            graph, backbone=Attention, epochs=1, batch_size=600, method="plain", inputs="plain"
        )
        return [copy.first.fc.weight for copy in trained.model.network.copies]

    same = list(map(torch.equal, first_copy(0), first_copy(1)))
    assert same == [True, False, False, False]


def test_the_audit_reasons_and_the_scorer_work(model, small):
    report = model.evaluate(small)
    assert [layer["layer"] for layer in report["layers"]] == ["layer 1", "embedding"]
    assert report["about"]["options"]["backbone"] == "custom:Attention"
    assert model.embed(small).shape == (600, 4 * 6)
    assert set(model.reasons(small, only=range(30), top=1)["column"]) & {"feature 0", "feature 1"}
    pairs = np.column_stack([small.indices, np.repeat(np.arange(600), np.diff(small.indptr))])
    found = model.scorer(small.subgraph(np.arange(590)))(
        small.features[590:], pairs[pairs.max(1) >= 590]
    )
    np.testing.assert_allclose(found["score"], model.predict(small)["score"][590:], atol=1e-5)


def test_it_is_saved_without_its_code_and_reopened_with_it(model, small, tmp_path):
    model.save(tmp_path)
    assert dgl_fair.load(tmp_path, backbone=Attention).predict(small).equals(model.predict(small))
    said = cli("explain", tmp_path, "--node", 1, status=1).stderr
    assert "load(folder, backbone=Attention)" in said
    with pytest.raises(InputError, match="not the one that this model was trained with"):
        dgl_fair.load(tmp_path, backbone=partial(Attention, width=7))


def test_a_resumed_run_repeats_the_whole_one_and_torchs_generator_is_left_alone(small, tmp_path):
    options, before = {"backbone": Attention, "epochs": 3}, torch.get_rng_state()
    model = FairNodeClassifier(**options)
    model.fit(small, checkpoint=tmp_path, callback=lambda row: True)
    model.fit(small, checkpoint=tmp_path, resume=True)
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(1)
    assert same_weights(model, FairNodeClassifier(**options).fit(small))
    with pytest.raises(InputError, match="layers have changed"):
        model.set_params(backbone=partial(Attention, width=9)).fit(
            small, checkpoint=tmp_path, resume=True
        )


class Ours(nn.Module):
    def __init__(self, in_feats):
        super().__init__()
        self.layers = nn.ModuleList(
            dgl_fair.nn.GCNConv(width, 5, relu=True) for width in (in_feats, 5)
        )

    def forward(self, blocks, x):
        return [
            x := layer(b, x, b.edata["w"]) for layer, b in zip(self.layers, blocks, strict=False)
        ]


def test_views_weights_and_degrees_reach_it_as_they_reach_our_layers(small):
    graph = structure(small)
    graph = graph._replace(weights=relative_weights(graph.indptr, torch.rand(len(graph.indices))))
    shape = Shape(8, 5, 2, [-1, -1], "self", 0.0, 8.0)
    theirs, ours = (build_network(backbone, shape).eval() for backbone in (Ours, "gcn"))
    ours.layers = theirs.copies[0].layers
    table = Table(torch.from_numpy(small.features)[None], torch.rand(1, 8), torch.rand(1, 8))
    for edges, dropped in ((graph, 0), (graph._replace(weights=None), 0.3)):
        views, blocks = (
            Views(0.5, dropped, 8, 1),
            sample_blocks(edges, torch.arange(20), [-1, -1], 0),
        )
        drawn = torch.from_numpy(views.draw(np.random.default_rng(0)))
        given = views(blocks, table, drawn, torch.tensor(2**40 + 5))
        torch.testing.assert_close(theirs.states(*given, 20), ours.states(*given, 20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": Ours(3)}, "Pass the class, as backbone=Ours"),
        ({"backbone": Attention, "layers": 1}, "Attention.forward.* failed on 1 blocks"),
        ({"backbone": lambda width: width}, "must give a torch module"),
        ({"backbone": Ours, "first_hop": "exact"}, "does not work with the backbone Ours"),
        ({"backbone": Ours, "lipschitz": "all"}, "cannot bound Ours"),
    ],
)
def test_what_cannot_apply_is_refused_by_name(small, options, message):
    with pytest.raises(InputError, match=message):
        brief(small, **options)


def test_there_is_no_certificate(model, small):
    with pytest.raises(InputError, match=r"certificate.* is Attention"):
        model.certify(small)


def test_an_unused_layer_and_a_layer_that_counts_within_its_block_are_reported(small):
    class Counting(Ours):
        def forward(self, blocks, x):
            return super().forward(blocks[1:], dgl.nn.GraphConv(8, 8, weight=False)(blocks[0], x))

    with pytest.warns(ModelWarning) as caught:
        brief(small, backbone=Counting, epochs=0, inputs="plain")
    said = " ".join(str(warning.message) for warning in caught)
    assert "Counting does not use layers.1" in said
    assert "depends on which others are scored" in said
