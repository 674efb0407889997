"""Finds a turn's entities, by its tags and by their definitions, and reads their values."""
