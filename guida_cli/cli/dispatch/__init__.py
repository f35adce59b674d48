"""The commands for dispatchers."""
