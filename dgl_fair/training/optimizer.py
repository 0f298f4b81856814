"""Adam on one flat vector, which is then also one message between ranks and one saved tensor."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_LINE = 16  # floats: each parameter starts on a cache line


def flattened(parameters: Iterable[nn.Parameter]) -> Tensor:
    """Move the parameters into one vector, of which they become views."""
    parameters = list(parameters)
    flat = torch.cat(
        [nn.functional.pad(p.data.flatten(), (0, -p.numel() % _LINE)) for p in parameters]
    )
    for parameter, view in zip(parameters, _views(flat, parameters), strict=True):
        parameter.data = view
    return flat


def _views(flat: Tensor, parameters: list[nn.Parameter]) -> list[Tensor]:
    parts = flat.split([p.numel() + -p.numel() % _LINE for p in parameters])
    return [part[: p.numel()].view_as(p) for part, p in zip(parts, parameters, strict=True)]


class Adam:
    """torch's fused Adam in its functional form: the class spends a second importing a compiler."""

    def __init__(self, parameters: list[nn.Parameter], rate: float, decay: float) -> None:
        self.parameters, self.rate, self.decay = parameters, rate, decay
        self.weights = flattened(parameters)
        self.gradient, self.mean, self.square = (torch.zeros_like(self.weights) for _ in range(3))
        self.count = self.weights.new_zeros(())
        self._gradients = _views(self.gradient, parameters)

    def backward(self, loss: Tensor) -> None:
        found = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        torch._foreach_copy_(self._gradients, found)

    def step(self) -> None:
        adam(
            [self.weights], [self.gradient], [self.mean], [self.square], [], [self.count],
            fused=True, capturable=self.weights.is_cuda, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.999, eps=1e-8, lr=self.rate, weight_decay=self.decay,
        )  # fmt: skip
