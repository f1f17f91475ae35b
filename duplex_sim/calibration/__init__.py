"""Measures the instrument itself: an agent with known delays, through each transport."""
