"""From the files that users bring to Parquet under one schema."""
