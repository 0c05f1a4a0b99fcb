"""Mechanisms with neural networks. JAX is imported when one first trains."""
