"""Keeping results between tasks and runs. Nothing here is a source of truth."""
