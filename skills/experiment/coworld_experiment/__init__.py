"""One hypothesis, tested so that it could fail."""
