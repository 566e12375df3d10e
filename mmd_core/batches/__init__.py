"""Windows of a source as rows in memory: which columns count, their values and what a first pass finds."""
