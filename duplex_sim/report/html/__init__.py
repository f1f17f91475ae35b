"""report.html, the one page of a run, a review or a benchmark. It opens from disk, with no network."""
