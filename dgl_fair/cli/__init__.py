"""Thin commands over the Python API. Each imports what it needs only when it runs."""
