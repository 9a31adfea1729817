"""Talking to Kaggle: downloading, checking and uploading."""
