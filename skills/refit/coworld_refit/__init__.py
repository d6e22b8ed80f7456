"""From league replays to better weights in the player."""
