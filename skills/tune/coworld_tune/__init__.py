"""Tuning: every game tests every change."""
