"""The two verdict rules, as pure functions of tallies."""
