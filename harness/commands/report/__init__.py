"""A run's report, built from what the run stored: no plugin is loaded and no model is trained again."""
