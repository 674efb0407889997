"""What `nlu-cli evaluate` adds to `results.py` and `scoring.py`: a baseline's comparison, minimum scores and output."""
