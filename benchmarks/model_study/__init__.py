"""The parts of the study in model_performance.py."""
