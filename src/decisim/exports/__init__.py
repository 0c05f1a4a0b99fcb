"""Runs a world once, and saves what happens as an animation or as rasters."""
