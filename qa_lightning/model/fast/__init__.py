"""Faster ways to compute the equations. `backends.py` chooses among them, so read it first."""
