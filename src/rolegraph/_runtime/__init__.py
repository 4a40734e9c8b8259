"""The worlds that the engine runs in: the live one, and the one that a replay reads."""
