"""Checking a machine, and drafting an issue when the platform misbehaves."""
