"""What a question would cost, before any game is played."""
