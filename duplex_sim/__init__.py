"""Play a scripted user to a voice agent on one sample clock, and measure its turn-taking."""
