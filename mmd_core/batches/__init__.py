"""Reading sources into batches of rows."""
