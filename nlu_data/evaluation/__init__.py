"""What `evaluate` does with the scores: comparison, floors and output."""
