"""One writer a format. Each has `write(rows, out)`, which returns the count."""
