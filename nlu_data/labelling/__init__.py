"""Labels files and typed conversations with any `Labeller`."""
