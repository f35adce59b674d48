"""Reviews: a person gives the verdicts on a queue's items."""
