import pytest
import torch

from dgl_fair.choices import BACKBONES
from dgl_fair.model import inference
from dgl_fair.model.inputs import structure
from dgl_fair.nn.backbones import build_network
from dgl_fair.nn.layer import Table
from dgl_fair.nn.network import Shape
from dgl_fair.sampling.neighbors import exact_blocks, sample_blocks


@pytest.mark.parametrize("backbone", BACKBONES)
def test_chunks_a_few_nodes_and_a_training_batch_all_equal_the_whole_graph(
    small, backbone, monkeypatch
):
    network = build_network(backbone, Shape(8, 5, 3, [4, 4, 4], "self", 0.5, 8.0)).eval()
    graph, table = structure(small), Table(torch.from_numpy(small.features)[None])
    whole = network([graph] * 3, table, 600).logits[0]

    def inferred(blocks, table):
        return torch.cat([output.logits[0] for output in inference.infer(network, blocks, table)])

    monkeypatch.setattr(inference, "_EDGES", 200)
    torch.testing.assert_close(inferred([graph] * 3, table), whole)
    for seeds in (torch.tensor([599]), torch.tensor([3, 77, 3])):
        blocks, rows = exact_blocks(graph, seeds, [4, 4, 4])
        found = inferred(blocks, table if rows is None else table.rows(rows))
        torch.testing.assert_close(found, whole[seeds])
        batch = network(sample_blocks(graph, seeds, [-1] * 3, 0), table, len(seeds))
        torch.testing.assert_close(batch.logits[0], whole[seeds])


def test_the_gradient_through_an_inner_layers_seeds_is_float64s(small):
    network = build_network("jk", Shape(8, 5, 2, [4, 4], "none", 0.0, 8.0))
    blocks = sample_blocks(structure(small), torch.arange(20), [4, 4], 0)
    values = torch.from_numpy(small.features)[None].double()

    def logits(matrix):
        given = {"layers.0.weight.matrix": matrix}
        return torch.func.functional_call(
            network.double(), given, (blocks, Table(values), 20)
        ).logits

    assert torch.autograd.gradcheck(logits, torch.randn(8, 5).double().requires_grad_())
