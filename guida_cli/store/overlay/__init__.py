"""The store as it would be after writes that are not saved yet. It only ever reads the real store.

The functions named `with_…` copy in the rows that a call is going to read, and return the transaction to run it in.
"""
