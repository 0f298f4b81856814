"""One loss term a file."""

from .sinkhorn import sinkhorn_divergence

__all__ = ["sinkhorn_divergence"]
