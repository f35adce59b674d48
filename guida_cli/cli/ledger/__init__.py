"""The commands for the workflow ledger."""
