"""A trained network, made ready for many small calls."""

from copy import deepcopy

from ..nn.network import Network
from ..nn.weight import Weight


def frozen(network: Network) -> Network:
    """A copy on the host, whose weights are normalised once instead of in each call."""
    network = deepcopy(network).cpu().eval().requires_grad_(False)
    for weight in network.modules():
        if isinstance(weight, Weight):
            weight.matrix.data, weight.normalized = weight(), False
    return network
