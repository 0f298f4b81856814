"""Each op against its float64 reference, in value and gradient: for `doctor` and for the tests."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import reference
from .convolve import convolve
from .gather import Gather
from .head import head
from .normalize import normalize
from .sample import relabel, running_shares, sample, sample_weighted, thin
from .sinkhorn import Solver, sinkhorn
from .standardize import standardize
from .steer import steer
from .steering import Seeds, Steering

TOLERANCE = 1e-3


def difference(op: Callable[..., Tensor], inputs: list[Tensor], device: torch.device) -> float:
    """The largest relative error of `op` and its gradients. In float64 an op is its reference."""
    results = []
    for target in ((device, torch.float32), ("cpu", torch.float64)):
        given = [tensor.detach().to(*target).requires_grad_() for tensor in inputs]
        out = op(*given)
        probe = torch.arange(out.numel()).cos().view_as(out).to(out)
        results.append(
            [out.detach(), *torch.autograd.grad(out, given, probe, materialize_grads=True)]
        )
    errors = [
        (a.cpu() - b).norm() / b.norm().clamp(min=1e-6) for a, b in zip(*results, strict=True)
    ]
    return float(torch.stack(errors).max())


def random_gather(sources: int, count: int, width: int, views: int, concat: bool) -> Gather:
    """With every weight, empty rows and, for several views, scales and dropped edges."""
    indptr = torch.cat([torch.zeros(1), torch.randint(9, (count,))]).long().cumsum(0)
    edges = int(indptr[-1])
    indices, rows = (torch.randint(sources, (size,)).int() for size in (edges, count))
    gather = Gather(indptr, indices, rows, concat, *map(torch.rand, (count, count, edges)))
    if views == 1:
        return gather
    scale, shift, noise = (torch.randn(views, width) * (torch.rand(width) < 0.2) for _ in range(3))
    keep, salt = torch.rand(views, edges) > 0.05, torch.randint(2**32, ())
    return gather._replace(keep=keep, scale=1 + scale, shift=1 + shift, noise=noise, salt=salt)


def moved(parts: Any, like: Tensor) -> Any:
    """A copy of a named tuple, with its tensors on the device and of the precision of `like`."""

    def move(part: Any) -> Any:
        if not isinstance(part, Tensor):
            return part
        return part.to(like, copy=True) if part.is_floating_point() else part.to(like.device)

    return parts._make(map(move, parts))


def _convolve(device: torch.device) -> float:
    gather = random_gather(150, 101, 37, views=1, concat=True)
    inputs = [torch.randn(1, 150, 37), torch.randn(74, 19), torch.randn(19)]
    return difference(
        lambda t, w, b: convolve(t, moved(gather, w), w, b, relu=True), inputs, device
    )


def _views(device: torch.device) -> float:
    table, gather = torch.randn(1, 150, 37), random_gather(150, 101, 37, views=3, concat=False)
    inputs = [torch.randn(37, 19), torch.randn(19)]
    return difference(
        lambda w, b: convolve(table.to(w), moved(gather, w), w, b, relu=True), inputs, device
    )


def _normalize(device: torch.device) -> float:
    right = torch.randn(19)
    return difference(lambda w: normalize(w, right.to(w, copy=True)), [torch.randn(37, 19)], device)


def _standardize(device: torch.device) -> float:
    return difference(standardize, [torch.randn(2, 101, 19).relu()], device)


def head_difference(
    device: torch.device, views: int, seeds: int, members: int, hidden: int, classes: int
) -> float:
    """With some unknown labels, and with a gradient through both the logits and the loss."""
    labels, weights = torch.randint(-1, classes, (seeds,)), torch.rand(views, seeds, members)

    def op(embedding: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        logits, loss = head(embedding, weight, bias, 1.5, labels.to(bias.device), weights.to(bias))
        return torch.cat([loss[None], logits.flatten()])

    inputs = torch.randn(views, seeds, hidden), torch.randn(hidden, classes), torch.randn(classes)
    return difference(op, [*inputs], device)


def steer_difference(
    device: torch.device, count: int, members: int, classes: int, groups: int, ratio: float
) -> float:
    """Of the value and of the advanced multipliers, with unknown labels and an absent group."""
    sets, wanted = groups + 1, torch.arange(classes)
    is_class = torch.arange(classes + 1)[:, None] == wanted
    seeds = Seeds(
        torch.randint(-1, classes, (count,)),
        torch.randint(-1, groups - 1, (count,)),
        torch.rand(count, members),
        torch.rand(count, members, groups),
    )
    steering = Steering(
        offset=torch.randn(classes),
        classes=wanted.repeat(2),
        counted=torch.cat([is_class, ~is_class], dim=1),
        deviation=torch.randn(2 * classes, sets, groups),
        reference=torch.rand(2 * classes, sets, groups) / groups,
        unit_errors=torch.rand(sets, 2 * classes) / 10,
        integral=torch.randn(members, sets, 2 * classes) / 2,
        recent=torch.randn(members, sets, 2 * classes) / 5,
        reach=0.1,
        relative_reach=ratio,
    )

    def op(logits: Tensor) -> Tensor:
        state = moved(steering, logits)
        value = steer(logits, moved(seeds, logits), state)
        return torch.cat([value[None], state.integral.flatten(), state.recent.flatten()])

    return difference(op, [torch.randn(count, members, classes)], device)


def _sinkhorn(device: torch.device) -> float:
    pairs, solver = {(0, 1): 1.0, (0, 0): -0.5, (1, 1): -0.5}, Solver(2.0, 1e-5, 500)
    return difference(
        lambda z: sinkhorn(z, [0, 57, 101], pairs, solver)[0], [torch.randn(101, 5)], device
    )


def _sample(device: torch.device) -> float:
    """The share of results that differ from the reference's."""
    indptr, indices, rows = random_gather(101, 101, 1, views=1, concat=False)[:3]
    wanted = reference.sample(indptr, indices, rows, 3, 7)
    found: tuple[Tensor, ...] = sample(indptr.to(device), indices.to(device), rows.to(device), 3, 7)
    wanted += reference.relabel(rows, wanted[1])
    found += relabel(rows.to(device), found[1], 101)
    same = [torch.equal(a[: len(b)].cpu(), b) for a, b in zip(found, wanted, strict=True)]
    kept = thin(indices.to(device), 2, 0.5, 7).cpu()
    return 1 - sum([*same, torch.equal(kept, thin(indices, 2, 0.5, 7))]) / (len(same) + 1)


def _sample_weighted(device: torch.device) -> float:
    """The largest difference from the CPU's draws and factors."""
    gather = random_gather(101, 101, 1, views=1, concat=False)
    assert gather.edge_weight is not None
    shares = running_shares(gather.indptr, gather.edge_weight)
    graph = gather.indptr, gather.indices, shares, gather.rows
    wanted = sample_weighted(*graph, 3, 7)
    indptr, indices, shares, rows = (part.to(device) for part in graph)
    found = sample_weighted(indptr, indices, shares, rows, 3, 7)
    errors = [(a[: len(b)].cpu() - b).abs().max() for a, b in zip(found, wanted, strict=True)]
    return float(torch.stack(errors).max())


CHECKS: dict[str, Callable[[torch.device], float]] = {
    "convolve": _convolve,
    "views": _views,
    "normalize": _normalize,
    "standardize": _standardize,
    "head": lambda device: head_difference(device, 2, 101, members=4, hidden=37, classes=3),
    "steer": lambda device: steer_difference(device, 101, members=4, classes=3, groups=4, ratio=-1),
    "sinkhorn": _sinkhorn,
    "sample": _sample,
    "weighted": _sample_weighted,
}
