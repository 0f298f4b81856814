"""From scores to decisions: calibration, the operating point, the budget and its forecast."""
