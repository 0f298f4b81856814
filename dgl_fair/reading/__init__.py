"""From files and frames to a `Graph`."""
