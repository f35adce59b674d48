"""Runs scripts, and everything that feeds them work. Start at `engine.py`."""
