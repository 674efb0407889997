"""Writes a model folder, and changes one that is saved."""
