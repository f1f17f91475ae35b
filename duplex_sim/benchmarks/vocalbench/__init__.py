"""VocalBench: nine sets of spoken questions, under the benchmark's original and revised protocols."""
