"""The commands for looking back: reports, stories and metrics."""
