"""Kaggle: downloading, uploading, and the ledger of what was uploaded."""
