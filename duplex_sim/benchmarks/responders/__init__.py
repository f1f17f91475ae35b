"""Whatever gives one response to one request: a chat endpoint, a cascade, a duplex agent, a user's class."""
