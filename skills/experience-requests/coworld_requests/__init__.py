"""Asking the platform for episodes: finding the ids, writing the body, and never paying twice."""
