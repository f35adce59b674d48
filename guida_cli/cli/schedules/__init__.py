"""The commands for scheduled tasks and batches."""
