"""Models that speak, recognise and write."""

DEFAULT_RECOGNISER = "moonshine+whisper"  # It is here so that --help need not load numpy.
