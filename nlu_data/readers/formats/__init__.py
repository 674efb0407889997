"""One module for each input format. Each yields records."""
