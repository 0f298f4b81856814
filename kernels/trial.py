"""The process in which `cards` tries the kernels. It takes a card's number, and prints JSON."""

import json
import sys

import torch

from . import cards
from .checks import CHECKS, TOLERANCE


def try_kernels(device: torch.device) -> cards.Verdict:
    """Compare each op on this device with its reference, in this process."""
    errors = {name: check(device) for name, check in CHECKS.items()}
    wrong = [
        f"{name} is off by {error:.0e}" for name, error in errors.items() if not error < TOLERANCE
    ]
    return cards.Verdict(errors, ", ".join(wrong) or None)


if __name__ == "__main__":
    card = int(sys.argv[1])
    cards.faults[card] = None  # or the ops would ask for a trial of their own
    torch.manual_seed(0)
    print(json.dumps(try_kernels(torch.device("cuda", card))))
