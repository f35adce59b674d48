"""What a user can do with crawls and their passes."""
