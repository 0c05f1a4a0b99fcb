"""Makes a user's compiled code give Python's answer, raise where Python does, or be refused."""
