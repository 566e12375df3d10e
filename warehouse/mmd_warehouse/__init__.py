"""What is remembered: the DuckDB warehouse, its journal and the report."""
