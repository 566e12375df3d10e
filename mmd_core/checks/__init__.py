"""What is due, and the steps of a check in their order."""
