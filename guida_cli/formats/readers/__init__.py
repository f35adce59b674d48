"""One reader a format. Each has `read(file)`, which streams Records."""
