"""Fits models and mechanisms to observations."""
