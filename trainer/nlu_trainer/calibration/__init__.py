"""Fits confidence and the thresholds of a trained network, on validation data."""
