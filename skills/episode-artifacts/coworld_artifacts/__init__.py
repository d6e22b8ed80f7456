"""Downloading episodes, completely and resumably, and saying what is missing."""
