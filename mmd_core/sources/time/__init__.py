"""A row's time, and the window that it falls in."""
