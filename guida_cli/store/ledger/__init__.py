"""The SQL of the workflow ledger."""
