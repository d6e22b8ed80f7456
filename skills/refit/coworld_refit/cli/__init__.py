"""The `refit` and `probe` commands."""
