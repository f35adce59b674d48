"""The rules of scheduled tasks and batches."""
