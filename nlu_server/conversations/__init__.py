"""Puts each turn in its place in its conversation: once, in order, and labelled against what really precedes it."""
