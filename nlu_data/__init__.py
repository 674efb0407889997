"""Reads users' files, labels and scores their rows with any `Labeller`, and writes the results.

`turns.py` has the shared types, and `file_formats.py` lists every reader and writer. This package loads no model.
"""
