"""A comparison in words and on a page, and what to do after it."""
