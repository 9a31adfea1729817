"""The experiment loop: listing, comparing and blending runs from what is stored, with no training."""
