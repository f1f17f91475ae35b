"""Scenario files, and the cases that they expand to."""
