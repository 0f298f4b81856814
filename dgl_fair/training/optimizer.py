"""Adam on one flat vector, which is then also one message between ranks and one saved tensor."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_LINE = 16  # floats: each parameter starts on a cache line
#: How slowly the gradient's mean and its square are forgotten. The short ones suit short runs.
USUAL_MEMORY, SHORT_MEMORY = (0.9, 0.999), (0.8, 0.95)


def flat_size(parameters: Iterable[Tensor]) -> int:
    """The length of the vector that `flattened` gives."""
    return sum(p.numel() + -p.numel() % _LINE for p in parameters)


def flattened(parameters: Iterable[Tensor]) -> Tensor:
    """Move the parameters into one vector, of which they become views."""
    parameters = list(parameters)
    flat = torch.cat(
        [nn.functional.pad(p.data.flatten(), (0, -p.numel() % _LINE)) for p in parameters]
    )
    for parameter, view in zip(parameters, _views(flat, parameters), strict=True):
        parameter.data = view
    return flat


def _views(flat: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    parts = flat.split([flat_size([p]) for p in parameters])
    return [part[: p.numel()].view_as(p) for part, p in zip(parts, parameters, strict=True)]


class Adam:
    """torch's fused Adam in its functional form: the class spends a second importing a compiler.

    A parameter that has one of the `masks` learns only where that is 1.
    """

    def __init__(
        self,
        parameters: list[nn.Parameter],
        decay: float,
        memory: tuple[float, float],
        masks: Mapping[Tensor, Tensor],
    ) -> None:
        self.parameters, self.decay, self.memory = parameters, decay, memory
        self.weights = flattened(parameters)
        self.gradient, self.mean, self.square = (torch.zeros_like(self.weights) for _ in range(3))
        self.count = self.weights.new_zeros(())
        self._gradients = _views(self.gradient, parameters)
        self._mask = torch.ones_like(self.weights)
        for parameter, view in zip(parameters, _views(self._mask, parameters), strict=True):
            if parameter in masks:
                view.copy_(masks[parameter])

    def backward(self, terms: list[Tensor], weights: Tensor) -> None:
        """Fill `gradient` with that of the terms' weighted sum."""
        pairs = [
            pair for pair in zip(terms, weights.unbind(), strict=True) if pair[0].requires_grad
        ]
        outputs, slopes = zip(*pairs, strict=True)
        found = torch.autograd.grad(outputs, self.parameters, slopes, materialize_grads=True)
        torch._foreach_copy_(self._gradients, found)
        self.gradient *= self._mask

    def step(self, rate: Tensor) -> None:
        """`rate` is a tensor, so that a replayed step can change it."""
        adam(
            params=[self.weights],
            grads=[self.gradient],
            exp_avgs=[self.mean],
            exp_avg_sqs=[self.square],
            max_exp_avg_sqs=[],
            state_steps=[self.count],
            fused=True,
            capturable=self.weights.is_cuda,
            lr=rate,
            weight_decay=self.decay,
            beta1=self.memory[0],
            beta2=self.memory[1],
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
