"""The commands for queues, their items and the workers that run them."""
