"""Reads users' files as rows. Start at `rows.py`.

`detect.py` picks a reader from `formats/`, which yields each `Record` as the file has it. `rows.py` picks out the text,
speaker, conversation and intent to make a `Row`, and `order/` checks or sorts the turns.
"""
