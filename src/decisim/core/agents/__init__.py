"""Other agents as shared state: their rows, their lists, and their births and deaths."""
