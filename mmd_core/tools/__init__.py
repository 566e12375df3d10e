"""What people run by hand, built on the steps of a check."""
