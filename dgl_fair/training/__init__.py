"""Options, the one training loop, and choosing the model to keep."""
