"""Inner loops of `kernels.steer`: a program for each condition and member, then for each member."""

import triton
import triton.language as tl
from torch import Tensor

from .. import steering as rule
from ..steering import Seeds, Steering
from .runtime import Value, dense, load_tile, span, store_tile, tile

_ELEMENTS = 1024  # of a program's tile
_SMOOTHING, _STANDARD_ERRORS = tl.constexpr(rule.SMOOTHING), tl.constexpr(rule.STANDARD_ERRORS)
_BASE_GAIN, _GAIN_GROWTH = tl.constexpr(rule.BASE_GAIN), tl.constexpr(rule.GAIN_GROWTH)
_MOST_GAIN, _SLACK = tl.constexpr(rule.MOST_GAIN), tl.constexpr(rule.SLACK)
_MEMORY = tl.constexpr(rule.MEMORY)


def steer(logits: Tensor, seeds: Seeds, steering: Steering) -> tuple[Tensor, Tensor]:
    """The term's value, and its gradient in the logits."""
    shifted = (logits.detach() + steering.offset).contiguous()
    (count, members, classes), (conditions, sets, groups) = shifted.shape, steering.deviation.shape
    chosen = (shifted * seeds.judging[:, :, None]).sum(1).argmax(1)
    forces, width = shifted.new_zeros(shifted.shape), tile(groups, 1 << 20)
    _forces[conditions, members](
        chosen,
        shifted.argmax(2),
        *map(dense, (seeds.labels, seeds.groups, seeds.belonging)),
        steering.classes,
        steering.counted,
        steering.deviation,
        steering.reference,
        steering.unit_errors,
        steering.integral,
        steering.recent,
        forces,
        float(steering.reach),
        float(steering.relative_reach),
        count,
        classes,
        sets,
        groups,
        ROWS=max(_ELEMENTS // width, 1),
        GROUPS=width,
    )
    values, width = shifted.new_empty(members), triton.next_power_of_2(classes)
    rows = max(_ELEMENTS // width, 1)
    _push[(members,)](shifted, forces, values, count, classes, ROWS=rows, CLASSES=width)
    return values.sum(), forces


@triton.jit
def _beyond(values: Value, margin: Value) -> Value:
    return values - tl.minimum(tl.maximum(values, -margin), margin)


@triton.jit
def _mean(values: Value, present: Value) -> Value:
    return tl.sum(tl.where(present, values, 0.0)) / tl.maximum(tl.sum(present.to(tl.float32)), 1.0)


@triton.jit
def _counted_groups(
    labels: Value, groups: Value, counted: Value, i: Value, count: Value, classes: Value
) -> Value:
    """Each seed's group, or -1 where it does not count for this program's condition."""
    label = tl.load(labels + i, i < count, 0)
    place = tl.where(label < 0, classes, label) * tl.num_programs(0) + tl.program_id(0)
    return tl.where(tl.load(counted + place) != 0, tl.load(groups + i, i < count, -1), -1)


@triton.jit
def _advance(
    rates: Value,
    deviations: Value,
    references: Value,
    unit_errors: Value,
    integrals: Value,
    recents: Value,
    reach: Value,
    relative_reach: Value,
    sets: Value,
    num_groups: Value,
    ROWS: tl.constexpr,
    GROUPS: tl.constexpr,
) -> Value:
    """Move this program's multipliers, and return their pressure on each group's rate."""
    k, conditions, g = tl.program_id(0), tl.num_programs(0), tl.arange(0, GROUPS)
    largest, block = tl.zeros((ROWS,), tl.float32), 0
    while block * ROWS < sets:
        s = span(block, ROWS)
        largest = tl.maximum(
            largest, tl.abs(tl.load(integrals + s * conditions + k, s < sets, 0.0))
        )
        block += 1
    gain = tl.minimum(tl.max(largest) * _GAIN_GROWTH + _BASE_GAIN, _MOST_GAIN)
    pressure, start = tl.zeros((GROUPS,), tl.float32), k * sets * num_groups
    while block > 0:
        block -= 1
        s = span(block, ROWS)
        place, contrast = s * conditions + k, load_tile(deviations + start, s, sets, g, num_groups)
        deviation = tl.sum(contrast * rates[None, :], 1)
        reference = tl.sum(
            load_tile(references + start, s, sets, g, num_groups) * rates[None, :], 1
        )
        allowed = tl.where(relative_reach < 0, reach, tl.minimum(reference * relative_reach, reach))
        error = tl.load(unit_errors + place, s < sets, 0.0)
        spread = tl.sqrt(tl.maximum(reference * (1 - reference), 0.0))
        margin = tl.maximum(allowed - spread * error * _STANDARD_ERRORS, 0.0)
        integral = tl.load(integrals + place, s < sets, 0.0)
        slack = error * error * tl.abs(integral) * _SLACK
        integral = _beyond(integral + gain * deviation, gain * (margin + slack))
        recent = tl.load(recents + place, s < sets, 0.0) * _MEMORY + deviation * (1 - _MEMORY)
        pressure += tl.sum(contrast * (integral + _beyond(recent, margin))[:, None], 0)
        tl.debug_barrier()  # every thread has read the old multipliers
        tl.store(integrals + place, integral, s < sets)
        tl.store(recents + place, recent, s < sets)
    return pressure


@triton.jit
def _forces(
    chosen: Value,
    own_choices: Value,
    labels: Value,
    groups: Value,
    belonging: Value,
    condition_classes: Value,
    counted: Value,
    deviations: Value,
    references: Value,
    unit_errors: Value,
    integrals: Value,
    recents: Value,
    forces: Value,
    reach: Value,
    relative_reach: Value,
    count: Value,
    classes: Value,
    sets: Value,
    num_groups: Value,
    ROWS: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    """Rows are pairs of a seed and a member. Each seed counts once a member, which no rate sees."""
    c, g = tl.load(condition_classes + tl.program_id(0)), tl.arange(0, GROUPS)
    member, members = tl.program_id(1), tl.num_programs(1)
    counts, hits = tl.zeros((GROUPS,), tl.float32), tl.zeros((GROUPS,), tl.float32)
    sizes, block = tl.zeros((GROUPS,), tl.float32), 0
    while block * ROWS < count * members:
        row = span(block, ROWS)
        group = _counted_groups(labels, groups, counted, row // members, count, classes)
        inside = tl.where(group[:, None] == g[None, :], 1.0, 0.0)
        hit = tl.load(chosen + row // members, row < count * members, -1) == c
        own_hit = tl.load(own_choices + row, row < count * members, -1) == c
        outcome = hit + own_hit * tl.where(row % members == member, members - 1.0, -1.0)
        weights = load_tile(belonging, row, count * members, g, num_groups)
        counts += tl.sum(inside, 0)
        hits += tl.sum(outcome[:, None] * inside, 0)
        sizes += tl.sum(tl.where((group >= 0)[:, None], weights, 0.0), 0)
        block += 1
    present, rates = counts > 0, hits / tl.maximum(counts, 1.0)
    rates = tl.where(present, rates, _mean(rates, present))  # an absent group is like the rest
    pressure = _advance(
        rates,
        deviations,
        references,
        unit_errors,
        integrals + member * sets * tl.num_programs(0),
        recents + member * sets * tl.num_programs(0),
        reach,
        relative_reach,
        sets,
        num_groups,
        ROWS,
        GROUPS,
    )
    pressure = tl.where(present, pressure - _mean(pressure, present), 0.0) / tl.maximum(sizes, 1e-6)
    block = tl.cdiv(count, ROWS)
    while block > 0:
        block -= 1
        row = span(block, ROWS) * members + member
        group = _counted_groups(labels, groups, counted, row // members, count, classes)
        weights = load_tile(belonging, row, count * members, g, num_groups)
        # No seed counts for two conditions of one class, so no two programs store to one place.
        tl.store(forces + row * classes + c, tl.sum(weights * pressure[None, :], 1), group >= 0)


@triton.jit
def _centered(logits: Value, row: Value, height: Value, c: Value, classes: Value) -> Value:
    """A tile of logits less each row's mean, with zeros outside."""
    values = load_tile(logits, row, height, c, classes)
    return tl.where((c < classes)[None, :], values - tl.sum(values, 1)[:, None] / classes, 0.0)


@triton.jit
def _push(
    logits: Value,
    forces: Value,
    values: Value,
    count: Value,
    classes: Value,
    ROWS: tl.constexpr,
    CLASSES: tl.constexpr,
) -> None:
    """A member's sum of forces · soft choices. Its gradient takes the forces' place."""
    member, members, c = tl.program_id(0), tl.num_programs(0), tl.arange(0, CLASSES)
    height, means, block = count * members, tl.zeros((CLASSES,), tl.float32), 0
    while block * ROWS < count:
        row = span(block, ROWS) * members + member
        means += tl.sum(_centered(logits, row, height, c, classes), 0) / count
        block += 1
    squares = tl.zeros((ROWS,), tl.float32)
    while block > 0:
        block -= 1
        row = span(block, ROWS) * members + member
        apart = _centered(logits, row, height, c, classes) - means[None, :]
        squares += tl.where(row < height, tl.sum(apart * apart, 1), 0.0)
    temperature = tl.sqrt(2 * tl.sum(squares) / count + 1e-12) * _SMOOTHING
    value, along = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS,), tl.float32)
    while block * ROWS < count:
        row = span(block, ROWS) * members + member
        centered = _centered(logits, row, height, c, classes)
        heated = tl.where((c < classes)[None, :], centered / temperature, -float("inf"))
        soft = tl.exp(heated - tl.max(heated, 1)[:, None])
        soft /= tl.sum(soft, 1)[:, None]
        force = load_tile(forces, row, height, c, classes)
        expected = tl.sum(soft * force, 1)
        direct = soft * (force - expected[:, None]) / temperature
        store_tile(forces, row, height, c, classes, direct)
        value += expected
        along += tl.sum(direct * centered, 1)
        block += 1
    tl.store(values + member, tl.sum(value))
    by_apart = -2 * tl.sum(along) * _SMOOTHING * _SMOOTHING / (temperature * temperature * count)
    tl.debug_barrier()  # another thread may have stored a row's direct gradient
    while block > 0:
        block -= 1
        row = span(block, ROWS) * members + member
        apart = _centered(logits, row, height, c, classes) - means[None, :]
        direct = load_tile(forces, row, height, c, classes)
        store_tile(forces, row, height, c, classes, direct + by_apart * apart)
