"""Where each policy stands in a set of episodes."""
