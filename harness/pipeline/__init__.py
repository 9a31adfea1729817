"""A run that has work to do: train, spend a budget, publish and predict."""
