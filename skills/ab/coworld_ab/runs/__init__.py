"""The loop of a run, which works on any source of games."""
