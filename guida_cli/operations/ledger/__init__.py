"""What a user can do with the workflow ledger."""
