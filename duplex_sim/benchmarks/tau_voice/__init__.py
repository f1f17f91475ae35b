"""The interaction metrics of tau-voice (sierra-research/tau2-bench), for recordings of ours."""
