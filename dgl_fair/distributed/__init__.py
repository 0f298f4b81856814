"""Training in several processes: ranks, partitions and DGL's servers."""
