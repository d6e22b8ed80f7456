"""Tuning on hosted games: finding the run, uploading each round, buying its games, and the final A/B."""
