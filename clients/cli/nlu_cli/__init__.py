"""The `nlu-cli` commands."""
