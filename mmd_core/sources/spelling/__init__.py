"""Values written as text: delimited files, numbers and the words for a missing value."""
