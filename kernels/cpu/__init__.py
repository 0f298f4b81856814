"""Numba inner loops for float32 tensors in host memory."""
