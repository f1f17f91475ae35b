"""Plays cases to agents and records them."""
