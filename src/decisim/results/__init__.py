"""`Result`, and how it is shown in a terminal or a notebook."""
