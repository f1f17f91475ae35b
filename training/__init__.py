"""Mixes, trains, exports and evaluates the speech tracker's model. README.md is its model card."""
