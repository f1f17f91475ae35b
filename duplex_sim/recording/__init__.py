"""What a run leaves on disk: the only link between running and scoring."""
