"""Tells by its capital and its surroundings whether an unknown word may be a name, and not a typo."""

import re
from collections.abc import Container

# What introduces a name, in English and in some of the commonest languages with letter case.
_INTRODUCTION = re.compile(
    r"""\b(?:
        (?:sur|first|last|nick|vor|nach)?(?:name|naam|nombre|nome?)(?:'?s|\ (?:is|ist|es|est|[eèé]|was|of|would\ be))?
        | under | named | called | call\ me | i'?m | i\ am | it'?s | (?:it|this)\ is | mrs? | ms | miss | dr
        | llamo | soy | hei(?:ss|ß)e | bin | appelle | suis | chiamo | sono | chamo | sou | heet | зовут
    )\W+\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_SIGNATURE = re.compile(r"\W+(?:here|speaking|calling|is (?:my|the) (?:\w+ )?\w*name)\b", re.IGNORECASE)
# Weaker cues, which ordinary words have too: "for huma, please" and "Huma will come".
_PREPOSITION = re.compile(r"\b(?:for|with|to|from|by|ask|tell|call|just) +\Z", re.IGNORECASE)
_CLAUSE_END = re.compile(r" *(?:[,.!?]|\Z|(?:please|at|on|and)\b)", re.IGNORECASE)
_AFTER_SUBJECT = re.compile(r",|'s| +(?:and|will|would|wants|has|said|from|for)\b", re.IGNORECASE)

_MID_SENTENCE = re.compile(r"\w[^\w.!?\n]*\Z|\b(?:Mrs?|Ms|Dr)\. *\Z")
_NEXT_WORD = re.compile(r"[ -]+(\w\w+)")
_WORD = re.compile(r"[\w']+")
# Only this many characters before a word are searched, so that a long text takes linear time.
_REACH = 24

# Of the names that are one edit from a word, about half have four letters or fewer, 90% five, and over 99% seven.
_HALF_OF_NAMES, _MOST_NAMES, _ALL_NAMES = 4, 5, 7


def may_be_name(found: re.Match[str], correction: str, known: Container[str]) -> bool:
    """The stronger the cue, the longer the word may be. `known` holds the words of the training data."""
    typed, text, end = found[0], found.string, found.end()
    before = text[max(0, found.start() - _REACH) : found.start()]
    has_capital = typed.istitle()
    if has_capital and _MID_SENTENCE.search(before):
        return True
    if correction.replace("'", "") == typed.lower():
        return False
    if has_capital and (following := _NEXT_WORD.match(text, end)) and following[1].istitle():
        return True
    if len(typed) > _ALL_NAMES:
        return False
    if _INTRODUCTION.search(before) or _SIGNATURE.match(text, end):
        return True
    is_short = len(text.split(maxsplit=2)) <= 2
    if is_short and not any(word in known or word.isdigit() for word in _WORD.findall(text.lower())):
        return has_capital or len(typed) <= _MOST_NAMES
    # Two swapped letters seldom make a name.
    if sorted(typed.lower()) == sorted(correction):
        return False
    is_object = _PREPOSITION.search(before) and _CLAUSE_END.match(text, end)
    is_subject = not _MID_SENTENCE.search(before) and _AFTER_SUBJECT.match(text, end)
    if is_object or is_subject or (is_short and has_capital):
        return len(typed) <= _MOST_NAMES
    return is_short and len(typed) <= _HALF_OF_NAMES
