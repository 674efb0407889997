"""Labels files and live conversations with any `Labeller`. Start at `file.py`, or at `dialogue.py`."""
