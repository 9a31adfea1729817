"""Model x fold jobs, and the trials that they add up to."""
