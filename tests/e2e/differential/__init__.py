"""Seeded SQL queries, answered by Millrace and by DuckDB."""
