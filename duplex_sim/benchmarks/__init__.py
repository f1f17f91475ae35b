"""Published benchmarks, each a thin recipe over the parts in this folder."""
