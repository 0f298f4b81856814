"""Tensors in, tensors out: each op with its autograd, its inner loops and its plain reference."""
