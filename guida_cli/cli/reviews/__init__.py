"""The commands for reviews."""
