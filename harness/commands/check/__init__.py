"""Trying a competition's settings, data and plugins on a sample of its rows."""
