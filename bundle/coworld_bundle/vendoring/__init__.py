"""Putting the bundle into a player's repository."""
