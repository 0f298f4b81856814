"""From tables to graphs: reading, splitting and encoding."""
