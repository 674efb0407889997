"""What `nlu-cli evaluate` adds to the scores: comparison with a baseline, minimum scores and output."""
