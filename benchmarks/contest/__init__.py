"""The parts of peers.py. `contenders`, `dense` and `worker` also run in the peers' environments."""
