"""The script that is built into a pool with a `form`, and `guida inspect`."""
