"""The commands for crawls and their passes."""
