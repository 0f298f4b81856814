"""Moving a batch that was sampled on the host to the device, without waiting for either."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor


def upload(tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Copy through pinned buffers on a side stream, while the device runs the step before.

    Tensors that are there already stay as they are.
    """
    if all(tensor.device.type == device.type for tensor in tensors):
        return list(tensors)
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    with torch.cuda.stream(side):
        moved = [t if t.is_cuda else t.pin_memory().to(device, non_blocking=True) for t in tensors]
    main.wait_stream(side)
    for tensor in moved:
        tensor.record_stream(main)  # or the side stream could reuse the memory too soon
    return moved


@cache
def _side_stream(device: torch.device) -> "torch.cuda.Stream":
    return torch.cuda.Stream(device)
