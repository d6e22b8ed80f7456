"""What several skills need: the platform client, episodes, games, metrics and the page theme."""
