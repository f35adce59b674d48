"""The rules of forms: what a cell means to a field, and whether a field shows what it was given."""
