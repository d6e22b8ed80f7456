"""What the skills' command lines share. Only a `cli` module may import it."""
