"""The one loop that works items, whether they are a queue's, a batch's or a dispatch's."""
