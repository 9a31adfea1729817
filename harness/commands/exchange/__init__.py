"""`harness export` and `harness import`."""
