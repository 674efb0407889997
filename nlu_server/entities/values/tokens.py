"""Cuts a text into words, marks and numbers. A number is one token, whether it is in digits or in several words."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from text_to_num import alpha2digit

from nlu_server.entities.values import lexicon


class Token(NamedTuple):
    kind: str
    value: Any
    start: int
    end: int


# JSON's readers hold a number in a double, which would change a larger one.
LARGEST = 2**53 - 1
_MOST_DIGITS = 32
_MOST_NUMBER_WORDS = 24
# The lookalikes of ASCII, and the one letter whose small form is longer than itself.
_MARKS = dict(
    zip(
        "\u2018\u2019\u2010\u2011\u2013\u2014\u2212\u066b\u066c\xa0\u202f\u0130\uffe5\uffe1",
        "''-----.,  i¥£",
        strict=True,
    )
)
_FOLDED = re.compile(rf"[^\D0-9]|[\uff01-\uff5e{''.join(_MARKS)}]")
_LETTER = r"[^\W\d_½¼¾]"
_TOKEN = rf"""
    (?P<word> o['"`\ ]?\ ?clock\b | [ap]\.\ ?m\b\.? | [ap]\ m\b | (?:us|ca|au|nz|hk|[acsr])\$
        | (?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirty|noon)(?=ish\b)
        | {_LETTER}+ (?:'(?!s\b){_LETTER}+)? ) (?:'s\b | (?<=s)' | -(?={_LETTER}))?
  | (?P<iso> \d{{4}}-\d\d-\d\d (?!\d) ) (?:t(?=\d))?
  | (?P<clock> \d\d?:\d\d (?::[0-5]\d)? (?!\d) )
  | (?P<ordinal> \d{{1,9}} (?:st|nd|rd|th)\b )
  | (?P<digits> \d{{1,3}} (?:THOUSANDS(?!\d))+ (?:[.,]\d+)? | \d+ (?:[.,]\d+)* | (?<![\w.])\.\d+ ) (?:-(?={_LETTER}))?
  | (?P<mark> \S )
"""
# In English, "2 100 dollar notes" is likelier than a space between thousands.
_ENGLISH_TOKEN = re.compile(_TOKEN.replace("THOUSANDS", r"\ 000"), re.VERBOSE)
_FOREIGN_TOKEN = re.compile(_TOKEN.replace("THOUSANDS", r"[\ ']\d{3}"), re.VERBOSE)
_WITH_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})+|\d*)(?:\.\d+)?")
_SWAPPED_MARKS = str.maketrans(".,", ",.")
_CONVERTED = re.compile(r"(\d+(?:[.,]\d+)?)([^\d\s]*)")
_NAMES = {"WEEKDAY_NAME", "WEEKDAY_HOMONYM", "MONTH_NAME", "MONTH_HOMONYM"}
_FRACTIONS = {"½": Decimal("0.5"), "¼": Decimal("0.25"), "¾": Decimal("0.75")}
_SIZES = [(0, "ZERO"), (12, "TO_12"), (24, "TO_24"), (31, "TO_31"), (59, "TO_59"), (99, "TO_99"), (1899, "HUNDREDS")]
_SIZES += [(2099, "YEAR_LIKE"), (2400, "HUNDREDS")]


def fold(text: str) -> str:
    """In small letters, with ASCII's digits and marks. Each character keeps its offset."""
    return (text if text.isascii() else _FOLDED.sub(_ascii_form, text)).lower()


def _ascii_form(match: re.Match[str]) -> str:
    character = match[0]
    if character.isdecimal():
        return str(int(character))
    return _MARKS.get(character) or unicodedata.normalize("NFKC", character)


def tokenize(folded: str, language: str) -> list[Token]:
    is_english = language == "en"
    known = lexicon.ENGLISH if is_english else lexicon.FOREIGN
    matches = list((_ENGLISH_TOKEN if is_english else _FOREIGN_TOKEN).finditer(folded))
    tokens: list[Token] = []
    skip_to = 0
    for index, match in enumerate(matches):
        if index < skip_to:
            continue
        form = match.lastgroup or ""
        text, (start, end) = match[form], match.span(form)
        if form == "word":
            if is_number_word(text, language):
                skip_to = index + _add_spelled(tokens, matches[index : index + _MOST_NUMBER_WORDS], language)
                continue
            if not text.isalpha() and "$" not in text:
                text = "oclock" if text.endswith("clock") else text.replace(".", "").replace(" ", "")
            kind, value = known.get(text) or (text if is_english else "WORD", None)
        elif form == "digits":
            tokens += _digit_tokens(text, start, language)
            continue
        elif form == "iso":
            kind, value = "ISO", text
        elif form == "clock":
            kind, value = "PADDED_CLOCK" if text[0] == "0" else "CLOCK", tuple(map(int, text.split(":")))
        elif form == "ordinal":
            kind, value = _ordinal_kind(int(text[:-2])), int(text[:-2])
        elif text in _FRACTIONS:
            kind, value = "FRACTION", _FRACTIONS[text]
        else:
            kind, value = known.get(text) or (text if text in ",.:/-" else "MARK", None)
        tokens.append(Token(kind, value, start, end))
        # Other hyphens between words are dropped, but that of "mon-fri" means "to".
        if kind in _NAMES and folded[match.end() - 1] == "-":
            tokens.append(Token("-", None, end, end + 1))
    return tokens


def is_number_word(word: str, language: str) -> bool:
    if language == "en":
        return word in lexicon.ENGLISH_NUMBER_WORDS
    return language in lexicon.TEXT2NUM_LANGUAGES and len(word) < 80 and _converted(word, language) is not None


@lru_cache(maxsize=4096)
def _converted(words: str, language: str) -> tuple[str, bool] | None:
    """The digits, and whether they are an ordinal, if the words are one number."""
    match = _CONVERTED.fullmatch(alpha2digit(words, language, 0))
    return match and (match[1].replace(",", "."), bool(match[2]))


def _add_spelled(tokens: list[Token], matches: list[re.Match[str]], language: str) -> int:
    """Adds the longest number that the matches start with, and gives how many of them it took."""
    words = [matches[0]["word"]]
    start, end = matches[0].span("word")
    # text2num leaves a lone "second" as it is.
    digits, is_ordinal = _converted(words[0], language) or ("2", True)
    if not is_ordinal and _is_scale(digits):
        before = [token.kind for token in tokens[-2:]]
        if before[-1:] == ["a"] and before[0] not in ("half", "of"):
            start = tokens.pop().start
        elif before and (
            isinstance(tokens[-1].value, int | Decimal)
            or before[-1] in ("a", "half", "couple", "HEDGE")
            or before == ["couple", "of"]
        ):
            tokens.append(Token("SCALE", int(digits), start, end))
            return 1
    taken = 1
    # A word such as "and" or "point" belongs to the number only if the word after it does.
    while not is_ordinal and len(words) < min(len(matches), taken + 2) and (word := matches[len(words)]["word"]):
        words.append(word)
        if longer := _converted(" ".join(words), language):
            (digits, is_ordinal), taken = longer, len(words)
            end = matches[taken - 1].end("word")
        elif word in ("hundred", "thousand") and "and" in words[:taken] and len(words) == taken + 1:
            # "Between one hundred and two hundred" has no 102.
            return _add_spelled(tokens, matches[: words.index("and")], language)
    if is_ordinal:
        value = int(Decimal(digits))
        tokens.append(Token("second" if words[0] == "second" else _ordinal_kind(value), value, start, end))
    elif digits == "1":
        tokens.append(Token("one", 1, start, end))
    else:
        tokens.append(_number_token(digits, start, end))
    return taken


def _is_scale(digits: str) -> bool:
    return digits.startswith("100") and not digits[1:].strip("0")


def _ordinal_kind(value: int) -> str:
    return "NTH_DAY" if 1 <= value <= 31 else "NTH_LARGE"


def _digit_tokens(text: str, start: int, language: str) -> list[Token]:
    end = start + len(text)
    if len(text) > _MOST_DIGITS:
        return [Token("CODE", None, start, end)]
    if digits := text if text.isdigit() else _plain_digits(text.replace(" ", "").replace("'", ""), language):
        return [_number_token(digits, start, end)]
    # A list or a date, such as "3,2027" or "12.03.2027".
    return [
        _number_token(part[0], start + part.start(), start + part.end())
        if part[0].isdigit()
        else Token(part[0], None, start + part.start(), start + part.end())
        for part in re.finditer(r"\d+|[.,]", text)
    ]


def _plain_digits(text: str, language: str) -> str | None:
    """Without thousands marks, and with a point for the decimal mark. None if the text is no one number."""
    point, comma = (
        form.replace(",", "") if _WITH_POINT.fullmatch(form) else None
        for form in (text, text.translate(_SWAPPED_MARKS))
    )
    if language in lexicon.DECIMAL_COMMA_LANGUAGES:
        return comma or point
    if not language:
        return None if point and comma and point != comma else point or comma
    # "12,50" is a price, but "2,3" may be a list.
    return point or (comma if text[-3:-2] == "," else None)


def _number_token(digits: str, start: int, end: int) -> Token:
    if float(digits) > LARGEST:
        return Token("CODE", None, start, end)
    if "." in digits:
        is_clock_like = len(digits) <= 5 and digits[-3:-2] == "." and digits[0] != "."
        return Token("DOTTED" if is_clock_like else "DECIMAL", Decimal(digits), start, end)
    value = int(digits)
    if digits[0] == "0" and len(digits) > 1:
        # A longer one is a telephone or account number, whose zeros matter.
        kind = {2: "PADDED", 4: "PADDED_HUNDREDS"}.get(len(digits), "CODE")
    else:
        kind = next((kind for most, kind in _SIZES if value <= most), "LARGE")
    return Token(kind, value, start, end)
