"""Free text as vectors: by its words, or through a sentence encoder."""
