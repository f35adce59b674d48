"""The scheduler, and the work that it starts: scripts, commands, batches, drains and dispatches."""
