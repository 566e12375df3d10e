"""Sources that are a table or a query in a database, read one day at a time."""
