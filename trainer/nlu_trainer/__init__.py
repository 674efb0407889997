"""Trains a model folder and exports it to Triton."""
