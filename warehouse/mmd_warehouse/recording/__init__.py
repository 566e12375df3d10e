"""Results as rows of the audit tables."""
