import pytest

from dgl_fair.training.selection import Selection


def last_step(loss_at, epoch_steps):
    selection = Selection()
    while not selection.exhausted(epoch_steps):
        step = selection.next_check(epoch_steps)
        selection.offer(loss_at(step), loss_at(step), True, step)
    return step


@pytest.mark.parametrize(("epoch_steps", "fewest"), [(10, 200), (200, 400), (5000, 750)])
def test_a_flat_loss_gets_the_steps_that_its_graph_deserves(epoch_steps, fewest):
    assert fewest <= last_step(lambda _: 0.5, epoch_steps) < 1.5 * fewest


def test_only_a_loss_that_falls_fast_enough_earns_more_steps():
    assert last_step(lambda step: -0.5e-4 * step, 10) < 400
    assert last_step(lambda step: -2e-4 * step, 10) >= 20_000


def test_a_model_that_gets_worse_is_stopped_sooner():
    assert 100 <= last_step(lambda step: 1e-3 * step, 10) < 200
