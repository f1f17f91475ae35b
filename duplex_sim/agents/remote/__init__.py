"""Agents behind a network protocol: the connection handling that they share, and a module for each."""
