"""Throughput, side by side with the best that released libraries give."""
