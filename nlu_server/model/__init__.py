"""What the trainer shares with the server: the manifest, the graphs' contract, the tokenizer and the decision rule."""
