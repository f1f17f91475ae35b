"""`run` and `score`: what the command line does, for Python programs."""
