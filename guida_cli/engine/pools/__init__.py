"""Pools: workers that check items out of queues."""
