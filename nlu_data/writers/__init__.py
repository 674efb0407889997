"""Writes rows to files. Start at `output.py`. `nlu_data/file_formats.py` lists the writers."""
