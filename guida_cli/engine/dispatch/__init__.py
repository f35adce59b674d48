"""Dispatches: each record of a list gets one child execution, at a regulated pace."""
