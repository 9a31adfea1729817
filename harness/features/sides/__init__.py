"""Columns from side tables: joins and aggregates, as queries that either engine runs."""
