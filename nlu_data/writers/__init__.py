"""Rows to files. `output.py` is the way in."""
