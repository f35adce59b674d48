"""One module a benchmark, found by its name.

Each has a docstring, `add_options(parser)`, and `run(options)`, which prints through `benchmarks.report`.
"""
