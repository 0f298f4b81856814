"""Inner loops of `kernels.steer`. They take `Seeds` and `Steering` with arrays for tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import steering as rule
from ..steering import Seeds, Steering
from .runtime import Array, array, inner, serial


def steer(logits: Tensor, seeds: Seeds, steering: Steering) -> tuple[Tensor, Tensor]:
    """The term's value, and its gradient in the logits."""
    batch, constraints = _with_arrays(seeds), _with_arrays(steering)
    shifted = array(logits) + constraints.offset
    forces = _forces(shifted, batch, constraints)
    value = np.array(_push(shifted, forces), np.float32)
    return torch.from_numpy(value), torch.from_numpy(forces)


def _with_arrays(parts: Any) -> Any:
    return parts._make(part.numpy() if isinstance(part, Tensor) else float(part) for part in parts)


@inner
def _beyond(value: float, margin: float) -> float:
    return value - min(max(value, -margin), margin)


@inner
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@inner
def _mean(values: Array, counts: Array) -> float:
    """Over the groups that are present."""
    total, present = 0.0, 0
    for group in range(len(values)):
        if counts[group]:
            total, present = total + values[group], present + 1
    return total / max(present, 1)


@inner
def _decision(logits: Array, judging: Array) -> int:
    """The class with the highest weighted mean of `(members, classes)` logits."""
    best, highest = 0, -np.inf
    for c in range(logits.shape[1]):
        mean = _dot(logits[:, c], judging)
        if mean > highest:
            best, highest = c, mean
    return best


@inner
def _highest(logits: Array) -> int:
    best = 0
    for c in range(1, len(logits)):
        best = c if logits[c] > logits[best] else best
    return best


@inner
def _advance(steering: Any, member: int, k: int, rates: Array, pressure: Array) -> None:
    """Move a member's multipliers for condition k, and add their pressure on each group's rate."""
    integral, recent, largest = steering.integral[member, :, k], steering.recent[member, :, k], 0.0
    for multiplier in integral:
        largest = max(largest, abs(multiplier))
    gain = min(rule.BASE_GAIN + rule.GAIN_GROWTH * largest, rule.MOST_GAIN)
    for s, error in enumerate(steering.unit_errors[:, k]):
        contrast = steering.deviation[k, s]
        deviation, reference = _dot(contrast, rates), _dot(steering.reference[k, s], rates)
        allowed = steering.reach
        if steering.relative_reach >= 0:
            allowed = min(allowed, reference * steering.relative_reach)
        spread = np.sqrt(max(reference * (1 - reference), 0))
        margin = max(allowed - rule.STANDARD_ERRORS * spread * error, 0)
        slack = rule.SLACK * error**2 * abs(integral[s])
        integral[s] = _beyond(integral[s] + gain * deviation, gain * (margin + slack))
        recent[s] += (1 - rule.MEMORY) * (deviation - recent[s])
        on_set = integral[s] + _beyond(recent[s], margin)
        for group in range(len(rates)):
            pressure[group] += contrast[group] * on_set


@inner
def _tally(logits: Array, seeds: Any, counted: Array, c: int, tallies: Array) -> None:
    """Fill zeros with each group's seeds, its `belonging`, and the rates of class c.

    Those are the part that the members share, and then each member's.
    """
    count, members, num_groups = seeds.belonging.shape
    counts, sizes, shared = tallies[0], tallies[1], tallies[2]
    rates = tallies[3:]
    for i in range(count):
        own = seeds.groups[i]
        if own >= 0 and counted[seeds.labels[i]]:
            counts[own] += 1
            shared[own] += _decision(logits[i], seeds.judging[i]) == c
            for member in range(members):
                hit = _highest(logits[i, member]) == c
                rates[member, own] += hit
                shared[own] -= hit / members
                for group in range(num_groups):
                    sizes[group] += seeds.belonging[i, member, group]
    for member in range(members):
        for group in range(num_groups):
            rates[member, group] = (rates[member, group] + shared[group]) / max(counts[group], 1)
        usual = _mean(rates[member], counts)
        for group in range(num_groups):  # a group that is absent is like the rest
            rates[member, group] = rates[member, group] if counts[group] else usual


@serial
def _forces(logits: Array, seeds: Any, steering: Any) -> Array:
    """What each `(seeds, members, classes)` soft choice is multiplied by."""
    count, members, num_groups = seeds.belonging.shape
    forces = np.zeros(logits.shape, np.float32)
    for k, c in enumerate(steering.classes):
        counted, tallies = steering.counted[:, k], np.zeros((3 + members, num_groups))
        _tally(logits, seeds, counted, c, tallies)
        counts, sizes, rates = tallies[0], tallies[1], tallies[3:]
        for member in range(members):
            pressure = np.zeros(num_groups)
            _advance(steering, member, k, rates[member], pressure)
            usual = _mean(pressure, counts)
            for group in range(num_groups):
                present = counts[group] > 0
                pressure[group] = present * (pressure[group] - usual) / max(sizes[group], 1e-6)
            for i in range(count):
                if seeds.groups[i] >= 0 and counted[seeds.labels[i]]:
                    forces[i, member, c] += _dot(seeds.belonging[i, member], pressure)
    return forces


@serial
def _push(logits: Array, forces: Array) -> float:
    """The sum of forces · soft choices. Its gradient takes the forces' place."""
    count, members, classes = logits.shape
    value, soft, apart = 0.0, np.empty(classes, np.float32), np.empty((count, classes))
    for member in range(members):
        own, grad = logits[:, member], forces[:, member]
        temperature, by_temperature = _temperature(own, apart), 0.0
        for i in range(count):
            _softmax(own[i], temperature, soft)
            expected = _dot(soft, grad[i])
            for c in range(classes):
                grad[i, c] = soft[c] * (grad[i, c] - expected) / temperature
                by_temperature -= grad[i, c] * own[i, c] / temperature
            value += expected
        by_apart = by_temperature * 2 * rule.SMOOTHING**2 / (temperature * count)
        for i in range(count):
            for c in range(classes):
                grad[i, c] += by_apart * apart[i, c]
    return value


@inner
def _temperature(logits: Array, apart: Array) -> float:
    """Also fills `apart` with the logits less their rows' and their columns' means."""
    (count, classes), squares = logits.shape, 0.0
    for i in range(count):
        mean = 0.0
        for c in range(classes):
            mean += logits[i, c] / classes
        for c in range(classes):
            apart[i, c] = logits[i, c] - mean
    for c in range(classes):
        mean = 0.0
        for i in range(count):
            mean += apart[i, c] / count
        for i in range(count):
            apart[i, c] -= mean
            squares += apart[i, c] ** 2
    return rule.SMOOTHING * np.sqrt(2 * squares / count + 1e-12)


@inner
def _softmax(logits: Array, temperature: float, out: Array) -> None:
    peak, mass = logits[0], np.float32(0)
    for logit in logits:
        peak = max(peak, logit)
    for c, logit in enumerate(logits):
        # The floor keeps a chance that counts for nothing from becoming a slow denormal.
        out[c] = np.exp(np.float32(max((logit - peak) / temperature, -40)))
        mass += out[c]
    for c in range(len(out)):
        out[c] /= mass
