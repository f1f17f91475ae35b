"""From recordings to verdicts, timing and scores."""
