"""Audio as arrays: files, resampling and the playout buffer."""
