"""The parsed files in memory: column types, profiles and samples of rows."""
