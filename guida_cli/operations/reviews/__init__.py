"""What a user can do with reviews."""
