"""Runs on the platform: their lineups, saved games and purchases."""
