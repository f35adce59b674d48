"""Runs Python scripts, on the event loop or on a thread."""
