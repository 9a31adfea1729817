"""What is predicted and how it is judged: labels, structure, the submission's layout and folds."""
