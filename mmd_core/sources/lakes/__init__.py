"""Tables in a data lake: Parquet files, and a log that says which of their rows count."""
