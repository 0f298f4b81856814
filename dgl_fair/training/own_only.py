"""Keep some inputs from ever reaching a node's neighbours.

A category's effect is fitted without a node's own label, but a friend in the same category has an
effect that was fitted with it. A network that saw both would read the label from their difference.
"""

import torch
from torch import Tensor

from ..nn.custom import CustomNetwork
from ..nn.linear import LinearLayer
from ..nn.network import Network
from ..nn.sage import SAGEConv

_EVERY = 8  # one unit in so many carries those inputs, and is not passed to neighbours


def input_masks(network: Network, inputs: list[int]) -> dict[Tensor, Tensor]:
    """For each matrix that needs one, a mask of the weights that may be other than zero.

    A layer that mixes a node with its neighbours before any weight can neither keep them apart nor
    compare them. Such a network does without these `inputs` and, if it has any other, without its
    shape's relative ones. A backbone of the user's own is given zeros in their place.
    """
    first, relative = next(iter(network.layers), None), network.shape.relative_inputs
    # A subclass may mix its units, as a division by their length does.
    keeps_apart = type(first) is SAGEConv
    if not keeps_apart and len(relative) < network.shape.width:
        inputs = [*inputs, *relative]
    if isinstance(network, CustomNetwork):
        network.inputs_read[inputs] = 0
        return {}
    if not inputs or type(first) is LinearLayer:  # which reads no neighbour
        return {}
    rows = torch.zeros(network.shape.width, 1, dtype=torch.bool, device=network.bias.device)
    rows[inputs] = True
    if not keeps_apart:
        return {weight.matrix: ~rows.expand_as(weight.matrix) for weight in network.input_weights()}
    carriers = torch.arange(network.shape.hidden, device=rows.device) % _EVERY == _EVERY - 1
    masks: dict[Tensor, Tensor] = {}
    for layer in network.layers:
        masks[layer.neighbor_weight.matrix] = ~rows.expand_as(layer.neighbor_weight.matrix)
        if layer is not network.layers[-1]:
            masks[layer.self_weight.matrix] = ~rows | carriers
        rows = carriers[:, None]
    return masks
