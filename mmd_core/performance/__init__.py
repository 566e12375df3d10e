"""How well a model does on a window: estimated from its scores and features, and realised from labels."""
