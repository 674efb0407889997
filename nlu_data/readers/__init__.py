"""Users' files to rows. `rows.py` is the way in, and `detect.py` picks a module of `formats/`."""
