"""Pages that open from disk. `page` and `charts` serve any page; the rest make a run's report."""
