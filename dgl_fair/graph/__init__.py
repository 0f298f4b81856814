"""A graph with its node table: its schema, its arrays, splits, stores, and DGL in and out."""
