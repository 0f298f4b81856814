"""A trained model: exact inference, its files, and the reasons for a score."""
