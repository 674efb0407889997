"""The readers of each input format. `nlu_data/file_formats.py` lists them, and says what a reader must do."""
