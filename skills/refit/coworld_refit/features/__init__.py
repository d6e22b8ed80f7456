"""Where training rows come from: the built-in suspicion features, the player's own trace, or a user's SQL."""
