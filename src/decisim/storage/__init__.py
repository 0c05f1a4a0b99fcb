"""Tables of results, and folders of them that survive a crash."""
