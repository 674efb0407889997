"""Numbers, and counts of people."""

from collections.abc import Sequence
from decimal import Decimal

from nlu_server.entities.values import lexicon
from nlu_server.entities.values.grammar import Grammar, Phrase, define
from nlu_server.entities.values.tokens import LARGEST, Token

Number = int | Decimal

_HALF, _QUARTER = Decimal("0.5"), Decimal("0.25")
_MULTIPLES: dict[str, Number] = {"dozen": 12, "couple": 2, "pair": 2, "PAIRS": 2, "k": 1000, "m": 10**6}
_MULTIPLES |= {"half": _HALF, "quarter": _QUARTER}

define(
    PART="FRACTION | UP_TO_12 / TO_12 | and a (half|quarter) | and TO_12 quarter",
    MULTIPLE="SCALE|dozen",
    SURE_AMOUNT="""(ZERO|TO_12|TO_24|TO_31|TO_59|TO_99|HUNDREDS|YEAR_LIKE|LARGE|PADDED|DOTTED|DECIMAL)
            PART? (MULTIPLE{1,2}|k)?
        | (a | half a | a? couple of? | a? quarter of a) MULTIPLE{1,2} | (a|one|TO_12) MULTIPLE and a half
        | one (PART MULTIPLE? | MULTIPLE | k) | FRACTION""",
    AMOUNT="SURE_AMOUNT | one | UP_TO_12 / TO_12",
    GROUP="(me|i) | (a|my|the)? WORD? (PERSON|TWO_PEOPLE) | my? INTEGER (WORD? (PERSON|PEOPLE) | of us)?",
    PLUS=", and? | and | plus | with",
    NAMED_GROUP="(a|my) (PERSON|TWO_PEOPLE) | my? INTEGER (PERSON|PEOPLE)",
    NOUN="(WORD|double|single|family){0,2} (WORD|PERSON|PEOPLE|THING|THINGS|UNIT|MEASURE|double|single)",
)

numbers: Grammar[Number] = Grammar(
    "for|of|to|with|all|the|number|we|are|there|will|be|is|it|make|us|a|THING|party|group|family|total|at",
    "total|in|altogether|all",
    needs="NUMERAL|FRACTION|dozen|couple|me|i",
)


def json_number(number: Number) -> int | float:
    if not -LARGEST <= number <= LARGEST:
        raise OverflowError
    return int(number) if number == int(number) else float(number)


def amount(tokens: Sequence[Token]) -> Number:
    """What `AMOUNT` matched, or words such as "half a". No words at all are one."""
    kinds = [token.kind for token in tokens]
    if "/" in kinds:
        cut = kinds.index("/")
        above, below = tokens[cut - 1].value, tokens[cut + 1].value
        if above >= below:
            raise ValueError
        fraction = tokens[cut]._replace(kind="FRACTION", value=Decimal(above) / below)
        return amount([*tokens[: cut - 1], fraction, *tokens[cut + 2 :]])
    if kinds[-4:-2] in (["SCALE", "and"], ["dozen", "and"]):
        return (amount(tokens[:-4]) + _HALF) * amount(tokens[-4:-3])
    if "and" in kinds:
        cut = kinds.index("and")
        part_end = next(index for index in range(cut, len(kinds)) if kinds[index] in ("half", "quarter")) + 1
        whole = amount(tokens[:cut])
        # The half in "a million and a half" is half a million.
        unit = next((scale for scale in (10**9, 10**6, 1000) if whole and whole % scale == 0), 1)
        return (whole + unit * amount(tokens[cut + 1 : part_end])) * amount(tokens[part_end:])
    result: Number = 1
    for index, token in enumerate(tokens):
        if token.kind == "FRACTION" and index:
            result += token.value
        else:
            result *= _MULTIPLES.get(token.kind, 1 if token.value is None else token.value)
    return result


_ONE_AS_PRONOUN = (
    "moment|second|seconds|minute|of|HEDGE|NTH|thing|way|day|time|that|which|is|i|you|last|question|or|by|with"
)


numbers.pass_over("thanks a? (SCALE|LARGE)")


@numbers.rule("(no|without) (PERSON|PEOPLE|THING|THINGS) | none | no one", found=False)
def _none(phrase: Phrase) -> list[Number]:
    return [0]


@numbers.rule("a INTEGER WORD{1,2} THING", found=False)
@numbers.rule("<n a? (couple|pair) | INTEGER (PAIRS|couple|pair)> (of? (NOUN|us))?", found=False)
@numbers.rule("<n a couple>", before="of (PEOPLE|THINGS|CALENDAR_UNIT|hour)")
@numbers.rule("<n a? half | (a|INTEGER)? quarter | dozen | NTH | NTH_LARGE | NUMERAL m | PADDED_HUNDREDS>", found=False)
@numbers.rule("<n AMOUNT> (NOUN | of (us|them|NOUN)) (including me)?", found=False, any_language=True)
@numbers.rule("<n one>", after="START|need|want|book|buy|get|add|order|like|and|with", before="WORD")
@numbers.rule("<n one>", after="START", before="STOP? END", any_language=True)
@numbers.rule(
    "<n one>", before="PERSON|THING|night|hour|week|month|year|CURRENCY|am|pm|oclock", not_after="the|this|that"
)
@numbers.rule(
    "<n one>",
    after="for|just|be|make it|at",
    not_before=_ONE_AS_PRONOUN,
)
@numbers.rule("(minus|-) <n AMOUNT>", not_after="NUMERAL|NTH|CLOCK|ISO|WORD|MONTH", any_language=True)
@numbers.rule("(minus|-) <n AMOUNT> NOUN", found=False)
@numbers.rule("minus <n AMOUNT>", not_after="NUMERAL", any_language=True)
@numbers.rule("<n AMOUNT>", found=False, any_language=True)
@numbers.rule("<n SURE_AMOUNT>", not_after="CODE", any_language=True)
def _number(phrase: Phrase) -> list[Number]:
    if phrase.has("WORD") and phrase.context.language not in lexicon.TEXT2NUM_LANGUAGES:
        # For all we know, the word means "thousand".
        return []
    return [amount(phrase["n"]) * (-1 if phrase.has("minus", "-") else 1)]


@numbers.rule("(ZERO|one|TO_12|PADDED|oh|double|triple){2,9}", found=False)
def _digit_by_digit(phrase: Phrase) -> list[Number]:
    digits, repeats = "", 1
    for token in phrase.tokens:
        if token.kind in ("double", "triple"):
            repeats = 2 if token.kind == "double" else 3
        elif (token.value or 0) > 9:
            return []
        else:
            digits, repeats = digits + str(token.value or 0).zfill(2 if token.kind == "PADDED" else 1) * repeats, 1
    # "Two three" may be two or three, and a leading zero would be lost.
    return [int(digits)] if repeats == 1 and digits[0] != "0" and (len(digits) > 2 or phrase.has("double")) else []


@numbers.rule("point <n ZERO|one|TO_12>", found=False)
def _tenths(phrase: Phrase) -> list[Number]:
    return [Decimal(f"0.{phrase.value('n')}")]


@numbers.rule(
    "(a|my)? (WORD|double|single|family){0,3} (THING|PERSON) | a? single | alone | by me | on my own", found=False
)
def _one(phrase: Phrase) -> list[Number]:
    return [1]


@numbers.rule("both (of (us|them))?", found=False)
def _both(phrase: Phrase) -> list[Number]:
    return [2]


@numbers.rule("GROUP (PLUS GROUP){0,5}", found=False)
@numbers.rule("me (PLUS NAMED_GROUP){1,4} | (NAMED_GROUP PLUS){1,4} (me|i)", not_before="PLUS my")
@numbers.rule("INTEGER (PERSON|PEOPLE) (PLUS (a|INTEGER) (PERSON|PEOPLE)){1,3}")
def _party(phrase: Phrase) -> list[Number]:
    if not phrase.has("me", "i", "PERSON", "PEOPLE", "TWO_PEOPLE"):
        return []
    total, size = 0, 0
    for token in phrase.tokens:
        if token.kind in (",", "and", "plus", "with"):
            total, size = total + size, 0
        elif token.value is not None:
            size = token.value
        elif not size:
            size = {"me": 1, "i": 1, "PERSON": 1, "TWO_PEOPLE": 2}.get(token.kind, 0)
    return [total + size]
