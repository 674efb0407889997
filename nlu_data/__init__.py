"""Rows and turns, the files that hold them, and batch labelling and scoring over any labeller."""
