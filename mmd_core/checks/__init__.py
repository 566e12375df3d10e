"""The config, the steps of a check and the decision to alert."""
