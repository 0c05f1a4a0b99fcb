"""Other agents, as a mechanism finds them and imagines them."""
