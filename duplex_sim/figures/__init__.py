"""Many recordings: the catalogue of figures, their statistics, summaries, gates, comparisons and sweeps."""
