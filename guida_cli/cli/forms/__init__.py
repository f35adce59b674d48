"""The commands for entering rows in a form."""
