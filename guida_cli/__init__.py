"""guida works through long lists reliably."""
