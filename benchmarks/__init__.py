"""guida's benchmarks. Run them with `python -m benchmarks`."""
