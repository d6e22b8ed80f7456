"""A live page about some requests, or about the folder of a run."""
