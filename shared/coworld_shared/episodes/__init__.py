"""Episodes: `model` says what one is, and `reader.read_episodes` finds them in any folder."""
