from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
import torch
import torch.distributed as dist

import dgl_fair
from dgl_fair.devices import choose_device, fits
from dgl_fair.distributed.ranks import ProcessGroup
from dgl_fair.model.inference import infer_where_it_fits
from dgl_fair.nn import GCNConv, GINConv, SAGEConv
from dgl_fair.objectives import FairLoss, sinkhorn_divergence
from dgl_fair.sampling.block import Block
from tests.gpu.pretend import pretend_cards
from tests.helpers import brief, relative_error

pytestmark = pytest.mark.gpu
GRAPH = dgl_fair.generate_graph(60, features=6, mean_degree=4)


@pytest.mark.parametrize("kind", [SAGEConv, GCNConv, GINConv])
def test_public_layers_run_on_a_card_that_is_not_the_current_one(kind):
    block = Block.whole(*map(torch.from_numpy, (GRAPH.indptr, GRAPH.indices)))
    layer, h = kind(5, 4), torch.randn(60, 5)

    def gradient(*target):
        given = h.to(*target).detach().requires_grad_()
        out = deepcopy(layer).to(*target)(block, given)
        loss = sinkhorn_divergence(out[:20], out[20:40], epsilon=20)
        return torch.autograd.grad(loss, given)[0].cpu()

    with pretend_cards(2) as machine:
        assert relative_error(gradient("cuda:1"), gradient("cpu", torch.float64)) < 1e-3
        assert {card for _, card in machine.launches} == {1}
        assert machine.current == 0


def test_so_does_the_loss_for_a_loop_of_ones_own():
    groups, states = torch.arange(60) % 2, torch.randn(60, 3)

    def gradient(*target):
        given = states.to(*target).detach().requires_grad_()
        loss = FairLoss(groups, torch.arange(60) // 30)(given[:, :2], given, groups)
        return torch.autograd.grad(loss, given)[0].cpu()

    with pretend_cards(2) as machine:
        assert relative_error(gradient("cuda:1"), gradient("cpu")) < 0.02
        assert {("_solve", 1), ("_forces", 1)} <= set(machine.launches)


@pytest.mark.parametrize(
    ("cards", "backend"),
    [([0, 1], "cpu:gloo,cuda:nccl"), ([0, 0], "gloo"), ([0, 1, 0], "gloo"), ([0, None], "gloo")],
    ids=str,
)
def test_only_ranks_with_a_card_each_reach_nccl(monkeypatch, cards, backend):
    store, chosen = dist.HashStore(), {}

    class Joined(Exception):
        pass

    def init_process_group(name, *, rank, **_):
        chosen[rank] = name
        raise Joined

    monkeypatch.setenv("WORLD_SIZE", str(len(cards)))
    monkeypatch.setattr(dist, "is_nccl_available", lambda: True)
    monkeypatch.setattr(dist, "init_process_group", init_process_group)
    monkeypatch.setattr(dist, "rendezvous", lambda _: iter([(store, ranks.pop(), len(cards))]))
    ranks = list(range(len(cards)))
    devices = [
        torch.device("cpu") if card is None else torch.device("cuda", card) for card in cards
    ]
    with pretend_cards(2), ThreadPoolExecutor(len(cards)) as pool:
        for join in [pool.submit(ProcessGroup.join, device) for device in devices]:
            assert isinstance(join.exception(), Joined)
    assert list(chosen.values()) == [backend] * len(cards)


def test_ranks_take_the_cards_in_turn_and_divide_their_memory(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    with pretend_cards(2) as machine:
        machine.free = 4000
        for rank, card in enumerate([0, 1, 0, 1]):
            monkeypatch.setenv("LOCAL_RANK", str(rank))
            assert (device := choose_device("auto")).index == machine.current == card
            assert fits(1000, device)
            assert not fits(1001, device)


def test_a_resident_table_is_not_counted_twice():
    model = brief(wide := dgl_fair.generate_graph(60, features=64, mean_degree=4)).model
    blocks, table, _ = model.surroundings(wide)
    with pretend_cards() as machine:
        network, resident = model.network.to("cuda"), table.to(torch.device("cuda"))
        machine.free = table.values.nbytes  # room for the states, but not for a table
        assert next(infer_where_it_fits(network, blocks, resident)).embedding.is_cuda
        assert not next(infer_where_it_fits(network, blocks, table)).embedding.is_cuda
