"""What every other package stands on: errors, files, progress, importing and fingerprints."""
