"""`calibrate`: how a monitor behaves on its own reference."""
