"""What a user can do with stored results."""
