"""Active learning for `nlu-cli sample`: selects the turns that are most worth labelling. Start at `sheet.py`."""
