"""The rules of dispatchers."""
