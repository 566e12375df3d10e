"""The statistics: NumPy only, with no files, clock or global random state."""
