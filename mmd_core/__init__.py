"""What a drift check is."""
