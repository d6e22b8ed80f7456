"""Did the change help? Matched runs, and a verdict that holds however often it is looked at."""
