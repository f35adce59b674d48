"""The runner, and what feeds it."""
