"""What was tried, what it cost, which version is the best, and what to do next."""
