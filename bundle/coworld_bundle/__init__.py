"""The `coworld-skills` command, the sandbox and the demo."""
