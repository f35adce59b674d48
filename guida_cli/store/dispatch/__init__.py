"""The SQL of dispatchers."""
