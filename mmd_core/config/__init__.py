"""The config file: its keys, their rules and the hashes of those that decide results."""
