"""One loss term a file."""

from .fair_loss import FairLoss
from .sinkhorn import sinkhorn_divergence

__all__ = ["FairLoss", "sinkhorn_divergence"]
