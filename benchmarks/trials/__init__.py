"""Trials that train and score a model, and their saved results."""
