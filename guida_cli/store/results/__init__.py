"""The SQL of stored results."""
