"""One live run."""
