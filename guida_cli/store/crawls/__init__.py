"""The SQL of crawls and their passes."""
