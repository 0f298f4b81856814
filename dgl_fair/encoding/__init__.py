"""From a graph's columns to the network's inputs, fitted on the training graph."""
