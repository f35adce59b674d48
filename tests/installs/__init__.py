"""Installs guida as its users do, and runs the demo and a crawl. `make installs` runs it."""
