"""The built-in ensemblers and finishes."""
