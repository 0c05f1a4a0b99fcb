"""Sets of runs: their plan, their execution on threads, and what is recorded of each."""
