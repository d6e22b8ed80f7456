"""Games on this machine: `play.toml`, the `play` command, and local A/Bs. They screen ideas, and never judge them."""
