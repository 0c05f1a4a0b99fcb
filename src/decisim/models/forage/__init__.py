"""Foragers on a map, and the mechanisms made for them (Francès et al. 2014)."""
