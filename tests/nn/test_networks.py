import pickle

import pytest
import torch

from dgl_fair.choices import BACKBONES
from dgl_fair.nn.backbones import build_network
from dgl_fair.nn.layer import Table
from dgl_fair.nn.network import Shape
from dgl_fair.objectives.infomax import Infomax
from dgl_fair.objectives.term import Batch
from dgl_fair.sampling.block import Block
from tests.helpers import brief

SHAPE = Shape(5, 8, classes=2, fanouts=[3, 3], lipschitz="all", dropout=0.25, mean_degree=1.0)


def ring(count):
    block = Block.whole(torch.arange(count + 1), torch.arange(count).roll(1).int())
    return [block, block], Table(torch.arange(count * 5.0).view(1, count, 5).sin())


def seeded(seed):
    return torch.Generator().manual_seed(seed)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_network_with_a_generator_follows_it_and_leaves_the_global_one_alone(backbone):
    before = torch.get_rng_state()
    first, again, other = (
        build_network(backbone, SHAPE, seeded(seed))(*ring(20), 20).logits for seed in (1, 1, 2)
    )
    Infomax(8, seed=0, generator=seeded(1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_dropout_equals_torchs_and_survives_pickling():
    network = pickle.loads(pickle.dumps(build_network("mlp", SHAPE, seeded(0))))
    state = torch.randn(1, 50, 8)
    network.generator.manual_seed(7)
    torch.manual_seed(7)
    expected = torch.nn.functional.dropout(state, 0.25) @ network.head()
    torch.testing.assert_close(network.read_out([state]).logits, expected)


def test_infomax_on_a_streamed_table_does_not_depend_on_the_table_before():
    network = build_network("infomax", SHAPE, seeded(0)).eval()

    def loss(term, count):
        blocks, table = ring(count)
        batch = Batch(0, None, None, [], blocks, table, None, None, None, None, None)
        return term(network, batch, network(blocks, table, count))

    used, fresh = (Infomax(8, seed=0, generator=seeded(1)) for _ in range(2))
    loss(used, 30)
    assert loss(used, 20) == loss(fresh, 20)


def test_infomax_trains_on_a_streamed_graph(halves, monkeypatch):
    """Past 10,000 rows a shuffle is kept for several steps, whose tables here differ in length."""
    monkeypatch.setattr("dgl_fair.training.feeds.fits", lambda *_: False)
    # Our own `take` would read out of bounds, which need not crash.
    monkeypatch.setattr("dgl_fair.objectives.infomax.take", lambda values, rows: values[rows])
    model = brief(halves[0], method="plain", backbone="infomax", batch_size=4000, epochs=5)
    assert model.history["infomax_loss"].is_finite().all()
    assert model.history["infomax_loss"][-1] < model.history["infomax_loss"][0]
