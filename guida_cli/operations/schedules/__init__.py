"""What a user can do with scheduled tasks and batches."""
