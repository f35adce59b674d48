"""Crawls: the script that is built into their pools, and the end of each pass."""
