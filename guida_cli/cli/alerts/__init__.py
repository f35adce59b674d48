"""The commands for alerts and notifiers."""
