"""What a workspace holds: competitions, their settings, the store, run records and the ledger."""
