"""Chooses the turns that are most worth labelling."""
