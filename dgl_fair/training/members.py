"""Cross-fitting within one network.

The hidden units are divided into members, with no weight from one member to another. Each member
leaves one fold of the nodes out of every loss term, so every node has an honest, held-out score.
The saved model is the members' mean. It costs no more than one network of the same width.
"""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..decision.decision import Decision
from ..nn.network import Network, head_logits
from ..nn.weight import Weight
from .supervision import Supervision

#: In place of a fold, a node may be fitted by every member, or by none.
FITTED_BY_ALL, FITTED_BY_NONE = -1, -2
#: A member's logits are multiplied by this. Normalised layers give small activations, and its few
#: head weights would take hundreds of steps to grow enough.
_GAIN = 16.0
_NUDGE = 0.01


def node_folds(known: Supervision, folds: NDArray[np.int8], seed: int) -> NDArray[np.int8]:
    """For each node, the member that leaves it out, `FITTED_BY_ALL` or `FITTED_BY_NONE`."""
    if known.num_members > 1:
        folds = folds % known.num_members
    else:  # unlabelled nodes can measure a gap too, so the same fraction of them is held out
        fraction = len(known.validation) / (len(known.validation) + len(known.train))
        held = np.random.default_rng([seed, 4]).random(len(folds)) < fraction
        folds = np.where(held & (known.labels < 0), FITTED_BY_NONE, FITTED_BY_ALL).astype(np.int8)
    folds[known.validation] = FITTED_BY_NONE
    return folds


class Members:
    """Which units belong to which member, and which members fit the nodes of each fold."""

    def __init__(self, count: int, hidden: int, device: torch.device) -> None:
        self.count = count
        self.gain = _GAIN if count > 1 else 1.0
        #: `(hidden,)`: each unit's member.
        self.of_unit = torch.arange(hidden) * count // hidden
        fits = torch.cat([1 - torch.eye(count), torch.zeros(1, count), torch.ones(1, count)])
        judges = 1 - fits
        judges[FITTED_BY_ALL] = 1
        #: `(folds, members)`: the weights of a mean over the members that fit a fold's nodes.
        self.fitting = fits / fits.sum(1, keepdim=True).clamp(min=1)
        #: The same for the members that leave them out, or for all if none does.
        self.judging = judges / judges.sum(1, keepdim=True)
        self._owns = (self.of_unit[:, None] == torch.arange(count)).float().to(device)
        #: `(folds, hidden)`: 1 for the units of the members that fit a fold's nodes.
        self.learning_units = fits[:, self.of_unit].contiguous()

    def separate(self, network: Network) -> dict[Tensor, Tensor]:
        """Cut the weights between members. Returns each cut matrix's mask for its gradient."""
        masks: dict[Tensor, Tensor] = {}
        for weight in self._between_units(network):
            masks[weight.matrix] = self._owns @ self._owns.T
            weight.matrix.data *= masks[weight.matrix] * self.count**0.5
        return masks

    def _between_units(self, network: Network) -> list[Weight]:
        from_inputs = network.input_weights()
        weights = [module for module in network.layers.modules() if isinstance(module, Weight)]
        return [weight for weight in weights if self.count > 1 and weight not in from_inputs]

    def singular_vectors(self, network: Network) -> list[Tensor]:
        """The power iterations' vectors that need a `nudge` after each step."""
        return [weight.right for weight in self._between_units(network) if weight.normalized]

    @staticmethod
    def nudge(vectors: list[Tensor]) -> None:
        """Keep a power iteration from settling in one member for good, blind to the others."""
        for vector in vectors:
            vector += _NUDGE

    def keep_out(self, network: Network, states: list[Tensor], learning_units: Tensor) -> None:
        """Let no gradient of any loss term reach a member through a seed that it leaves out.

        Args:
            network: Whose states they are.
            states: Each layer's `(views, seeds, units)` states.
            learning_units: The seeds' rows of `self.learning_units`.
        """
        for state in states if self.count > 1 else ():
            if state.requires_grad:
                state.register_hook(partial(_masked, network.unit_mask(state, learning_units)))

    def part_of(self, centered: Tensor, weights: Tensor) -> Tensor:
        """Centred embeddings from which the members' mean head gives this weighted mean instead."""
        return (
            centered
            if self.count == 1
            else (self.count * weights @ self._owns.T.cpu()).mul_(centered)
        )

    def logits_of_each(self, decision: Decision, centered: Tensor) -> Tensor:
        """`(nodes, 1 + members, classes)`: the logits of the members' mean, and then their own."""
        weights = torch.cat([torch.ones(len(self._owns), 1), self.count * self._owns.cpu()], dim=1)
        heads = (weights[:, :, None] * decision.weight[:, None]).flatten(1)
        logits = head_logits(centered, heads, decision.bias.repeat(1 + self.count))
        return logits.unflatten(1, (1 + self.count, -1))

    def expected_choices(self, logits: Tensor, folds: Tensor) -> Tensor:
        """`(nodes, classes)`: values whose means estimate the saved model's rates on new people.

        That is the saved model's choice, less the part that comes from having fitted the node. The
        members show that part: it is how their mean choice differs from the held-out one.

        Args:
            logits: As `logits_of_each` gives them, with the operating point added.
            folds: Of those nodes.
        """
        weights = torch.cat(
            [torch.ones(len(folds), 1), self.judging[folds] - 1 / self.count], dim=1
        )
        return torch.zeros_like(logits[:, 0]).scatter_add_(1, logits.argmax(2), weights)


def _masked(mask: Tensor, gradient: Tensor | None) -> Tensor | None:
    return None if gradient is None else gradient * mask
