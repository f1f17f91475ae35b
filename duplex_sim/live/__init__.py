"""A person talks to an agent through a sound card."""
