"""What a user can do with dispatchers."""
