"""Proposing a monitor for a source, and writing it as a commented config."""
