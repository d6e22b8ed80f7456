"""How a game is understood. `registry` finds one, and docs/games.md says how to describe another."""
