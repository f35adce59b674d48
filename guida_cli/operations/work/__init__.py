"""What a user can do with queues, their items and the workers that run them."""
