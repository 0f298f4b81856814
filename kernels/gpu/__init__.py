"""Triton twins of the CPU loops, with the same file names and signatures."""
