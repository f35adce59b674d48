"""The commands for stored results."""
