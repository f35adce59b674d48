"""The SQL of scheduled tasks and batches."""
