"""From a competition's files to its folder: `competition.toml`, a starter plugin and the data."""
