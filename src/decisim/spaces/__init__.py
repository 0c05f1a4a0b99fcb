"""The spaces in which agents meet: a grid, a plane and a network."""
