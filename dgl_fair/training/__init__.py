"""One run, one loop, one step; choosing the model to keep; checkpoints."""
