"""Whether a window is unusual for its data, and how to say so."""
