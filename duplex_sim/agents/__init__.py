"""The agent interface, and the agents that come built in."""
