"""The three ways to play one game: in Docker, as plain processes, or in a program that plays many."""
