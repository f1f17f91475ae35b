"""Who spoke when, and who held the floor."""
