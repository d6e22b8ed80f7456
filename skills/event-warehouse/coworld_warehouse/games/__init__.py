"""One folder for each game, named as the game is: `tables.sql`, a `Decoder`, and SQL for metrics and recipes."""
