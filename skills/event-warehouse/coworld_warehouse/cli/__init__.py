"""The warehouse's commands: `building` has build and stream, `asking` has query and export."""
