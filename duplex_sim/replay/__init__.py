"""New uses of an old recording: checking it again, playing its user to another agent, drafting from it."""
