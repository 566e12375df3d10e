"""`explain`: a stored check's rows, read from the source again, and where its change lies."""
