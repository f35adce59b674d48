"""The rules of queues, their items and the workers that run them."""
