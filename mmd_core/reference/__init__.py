"""What is learned from a reference: fitted once, stored in the cache and moved a window at a time."""
