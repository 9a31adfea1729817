"""From stored predictions to one: the best model, a blend or a stack, then the metric's decision."""
