"""Signals: shares of a window's rows, counted against the reference and judged against earlier windows."""
