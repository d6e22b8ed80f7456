"""Getting an episode's events out of a replay, a trace or an expander."""
