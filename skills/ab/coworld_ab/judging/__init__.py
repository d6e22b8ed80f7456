"""From two arms of episodes to a comparison and its concerns."""
