"""Label-free columns, in-fold transformers, and the views that models see."""
