"""Many runs at once: sweeps, and the two papers."""
