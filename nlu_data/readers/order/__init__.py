"""Checks or sorts the order of each conversation's turns, by the turn numbers and times in its rows."""
