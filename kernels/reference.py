"""Each op in plain torch: what the compiled loops must equal, and what other tensors run on."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from . import steering as rule
from .gather import Gather
from .steering import Seeds, Steering

#: Keeps a variance of zero from being divided by.
TINY = torch.finfo(torch.float32).tiny ** 0.5


def read(table: Tensor, rows: Tensor, gather: Gather) -> Tensor:
    values = table[:, rows]
    if gather.scale is not None and gather.shift is not None:
        values = values * gather.scale[:, None] + gather.shift[:, None]
    if gather.noise is not None and gather.salt is not None:
        signs = 1 - 2 * ((rows.long() + 1) * gather.salt >> 31 & 1)
        values = values + signs[:, None] * gather.noise[:, None]
    return values


def aggregate(table: Tensor, gather: Gather) -> Tensor:
    """`(views or 1, num_src, width)` to `(views, num_dst, width or 2 · width)`."""
    views, count = gather.views(table), len(gather.rows)
    own, messages = (
        read(table, rows, gather).expand(views, -1, -1) for rows in (gather.rows, gather.indices)
    )
    kept = table.new_ones(views, len(gather.indices), 1)
    if gather.keep is not None:
        kept = kept * gather.keep[..., None]
    dst = torch.repeat_interleave(gather.indptr.diff(), output_size=len(gather.indices))
    sums = torch.zeros_like(own).index_add(1, dst, _weigh(messages * kept, gather.edge_weight))
    sizes = table.new_zeros(views, count, 1).index_add(1, dst, kept).clamp(min=1)
    own, others = _weigh(own, gather.self_weight), _weigh(sums / sizes, gather.neighbor_weight)
    return torch.cat([own, others], dim=2) if gather.concat else own + others


def _weigh(rows: Tensor, weight: Tensor | None) -> Tensor:
    return rows if weight is None else rows * weight[:, None]


def update(inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
    out = inputs @ weight + bias
    return out.relu() if relu else out


def normalize(weight: Tensor, right: Tensor) -> Tensor:
    with torch.no_grad():
        left = torch.nn.functional.normalize(weight @ right, dim=0)
        right.copy_(torch.nn.functional.normalize(left @ weight, dim=0))
    return weight / (left @ weight @ right.clone())


def standardize(points: Tensor, floor: float) -> Tensor:
    centered = points - points.mean(1, keepdim=True)
    variance = centered.square().mean(1, keepdim=True)
    scaled = centered * (variance + floor * variance.mean(2, keepdim=True) + TINY).rsqrt()
    return scaled * (scaled.square().sum((1, 2), keepdim=True) / points.shape[1] + TINY).rsqrt()


def head(
    embedding: Tensor, weight: Tensor, bias: Tensor, gain: float, labels: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    hidden, members = len(weight), weights.shape[2]
    owners = torch.arange(hidden, device=weight.device) * members // hidden
    owns = torch.nn.functional.one_hot(owners, members).to(weight)
    logits = gain * torch.einsum("vsh,hm,hc->vsmc", embedding, owns, weight) + bias
    wanted = labels[:, None, None] == torch.arange(len(bias), device=labels.device)
    return logits, -(weights[..., None] * wanted * logits.log_softmax(3)).sum()


def steer(logits: Tensor, seeds: Seeds, steering: Steering) -> Tensor:
    logits = logits + steering.offset
    with torch.no_grad():
        counted = steering.counted[seeds.labels] & (seeds.groups >= 0)[:, None]
        groups = torch.arange(seeds.belonging.shape[2], device=logits.device)
        in_group, counted = (groups[:, None] == seeds.groups).to(logits), counted.to(logits)
        chosen = (logits * seeds.judging[:, :, None]).sum(1).argmax(1, keepdim=True)
        own = (logits.argmax(2).T[:, :, None] == steering.classes).to(logits)
        outcomes = (chosen == steering.classes) + own - own.mean(0)
        counts, hits = in_group @ counted, in_group @ (counted * outcomes)
        rates, present = hits / counts.clamp(min=1), counts > 0
        rates = rates.where(present, _mean(rates, present))  # an absent group is like the rest
        pressure = _advance(steering, rates)
        pressure = present * (pressure - _mean(pressure, present))
        sizes = (seeds.belonging.sum(1).T @ counted).clamp(min=1e-6)
        forces = torch.einsum("img,mgk,ik->imk", seeds.belonging, pressure / sizes, counted)
    return (forces * smoothed(logits)[0].index_select(2, steering.classes)).sum()


def _advance(steering: Steering, rates: Tensor) -> Tensor:
    """Move the multipliers, and return their pressure on `(members, groups, conditions)` rates."""
    integral, recent, errors = steering.integral, steering.recent, steering.unit_errors
    deviation, reference = (
        torch.einsum("ksg,mgk->msk", matrices, rates)
        for matrices in (steering.deviation, steering.reference)
    )
    spread = (reference * (1 - reference)).clamp(min=0).sqrt()
    room = allowed(reference, steering.reach, steering.relative_reach)
    margin = (room - rule.STANDARD_ERRORS * spread * errors).clamp(min=0)
    largest = integral.abs().amax(1, keepdim=True)
    gain = (rule.BASE_GAIN + rule.GAIN_GROWTH * largest).clamp(max=rule.MOST_GAIN)
    slack = rule.SLACK * errors.square() * integral.abs()
    integral.copy_(beyond(integral + gain * deviation, gain * (margin + slack)))
    recent.lerp_(deviation, 1 - rule.MEMORY)
    return torch.einsum("ksg,msk->mgk", steering.deviation, integral + beyond(recent, margin))


def _mean(values: Tensor, present: Tensor) -> Tensor:
    """The mean over the groups that are present."""
    return (values * present).sum(1, keepdim=True) / present.sum(0).clamp(min=1)


def allowed(reference: Tensor, reach: float, relative_reach: float) -> Tensor:
    """How far a rate may be from each reference rate: see `Steering`."""
    if relative_reach >= 0:
        return (reference * relative_reach).clamp(max=reach)
    return torch.full_like(reference, reach)


def beyond(values: Tensor, margin: Tensor) -> Tensor:
    """The part of each value that lies outside ±margin."""
    return values - values.clamp(-margin, margin)


def smoothed(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Soft choices for `(nodes, ..., classes)` logits, and their temperature.

    It follows the logits' spread, so shrinking them changes no choice.
    """
    centered = logits - logits.mean(-1, keepdim=True)
    spread = centered.var(0, correction=0).sum(-1, keepdim=True) * 2
    temperature = rule.SMOOTHING * (spread + 1e-12).sqrt()
    return (logits / temperature).softmax(-1), temperature


def sinkhorn(
    points: Tensor,
    bounds: Sequence[int],
    pairs: Mapping[tuple[int, int], float],
    epsilon: float,
    tolerance: float,
    iterations: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the weighted sum and the largest marginal error, and add the gradient to `grad`."""
    value = worst = points.new_zeros(())
    for (a, b), weight in pairs.items():
        first, second = slice(*bounds[a : a + 2]), slice(*bounds[b : b + 2])
        x, y = points[first], points[second]
        # Moving a cloud adds a known cost and leaves the plan alone, so solve with both centred.
        apart, x, y = x.mean(0) - y.mean(0), x - x.mean(0), y - y.mean(0)
        cost, plan, error = _transport(x, None if a == b else y, epsilon, tolerance, iterations)
        grad[first] += 2 * weight * (plan.sum(1)[:, None] * x - plan @ y + apart / len(x))
        grad[second] += 2 * weight * (plan.sum(0)[:, None] * y - plan.T @ x - apart / len(y))
        value, worst = value + weight * (cost + apart.square().sum()), worst.maximum(error)
    return value, worst


def _transport(
    x: Tensor, y: Tensor | None, epsilon: float, tolerance: float, iterations: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Log-domain Sinkhorn from `x` to `y` or itself: the value, the plan and its error."""
    other = x if y is None else y
    cost = x.square().sum(1)[:, None] + other.square().sum(1) - 2 * x @ other.T
    log_a, log_b = -math.log(len(x)), -math.log(len(other))
    f, g = x.new_zeros(len(x)), x.new_zeros(len(other))
    blur = epsilon if y is None else max(epsilon, 0.05 * float(cost.mean()))
    for step in range(iterations):
        blur = max(epsilon, blur * 0.8) if step < iterations - 1 else epsilon
        f = -blur * ((g - cost) / blur + log_b).logsumexp(1)
        # Averaging the two potentials is the fast fixed point of the symmetric problem.
        new = f if y is None else -blur * ((f - cost.T) / blur + log_a).logsumexp(1)
        error = ((g - new) / blur).expm1().abs().mean()
        if step == iterations - 1 or (blur == epsilon and error < tolerance):
            break
        g = (g + new) / 2 if y is None else new
    plan = ((f[:, None] + g - cost) / epsilon + log_a + log_b).exp()
    return f.mean() + g.mean(), plan, error


def sample(
    indptr: Tensor, indices: Tensor, rows: Tensor, fanout: int, key: int
) -> tuple[Tensor, ...]:
    """Floyd's algorithm on SplitMix64, keyed by the row."""
    offsets, positions = [0], list[int]()
    for row in rows.tolist():
        start, degree = int(indptr[row]), int(indptr[row + 1] - indptr[row])
        picks = [] if 0 <= fanout < degree else list(range(degree))
        for k, top in enumerate(range(degree - fanout, degree) if 0 <= fanout < degree else ()):
            bits = _mix(_mix(_mix(key) ^ row) + (k + 1) * 0x9E3779B97F4A7C15) >> 32
            pick = bits * (top + 1) >> 32
            picks.append(top if pick in picks else pick)
        positions += [start + pick for pick in picks]
        offsets.append(len(positions))
    return torch.tensor(offsets), indices[positions], torch.tensor(positions, dtype=torch.int64)


def _mix(x: int) -> int:
    x %= 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def relabel(rows: Tensor, indices: Tensor) -> tuple[Tensor, ...]:
    known = set(nodes := rows.tolist())
    nodes += [node for node in dict.fromkeys(indices.tolist()) if node not in known]
    return rows.new_tensor(nodes), rows.new_tensor([nodes.index(node) for node in indices.tolist()])
