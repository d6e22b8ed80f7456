"""What runs keep on disk, and what they tell the journal. It loads none of the statistics."""
