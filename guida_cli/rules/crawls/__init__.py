"""The rules of crawls and their passes."""
