"""Serves an in-process agent over the pcm protocol."""
