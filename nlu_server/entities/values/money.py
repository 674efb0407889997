"""Amounts of money."""

from decimal import Decimal
from typing import NamedTuple

from nlu_server.entities.values.grammar import Grammar, Phrase, define
from nlu_server.entities.values.numbers import Number, amount

_IMPLIED = {"p": "GBP", "NOTE": "GBP", "zealand": "NZD", "kong": "HKD"}
_OTHER_DOLLARS = {"AUD", "CAD", "HKD", "MXN", "NZD", "SGD"}


class Money(NamedTuple):
    amount: Number
    currency: str | None


define(
    SUM="NUMERAL m | AMOUNT",
    CENTS="UP_TO_12|TO_24|TO_31|TO_59|TO_99|PADDED",
    MONEY_NAME="(COUNTRY | us | new zealand | hong kong)? CURRENCY CURRENCY? | SIGN",
)

money: Grammar[Money] = Grammar(
    "for|of|at|to|the|is|it|total",
    "total|in|worth|each|a|per|CALENDAR_UNIT|hour|PERSON",
    needs="SIGN|CURRENCY|CENT|p|NOTE",
)


def _currency(phrase: Phrase) -> str | None:
    """A dollar is that of the United States, unless other words say whose it is."""
    codes = {token.value if isinstance(token.value, str) else _IMPLIED.get(token.kind) for token in phrase.tokens} - {
        None
    }
    if codes & _OTHER_DOLLARS:
        codes.discard("USD")
    return codes.pop() if len(codes) == 1 else None


@money.rule("<n SUM>", found=False, any_language=True)
@money.rule(
    "<minus minus|->? (CURRENCY .? | CURRENCY? SIGN) <n SUM> (CURRENCY|COUNTRY)?",
    not_after="NUMERAL",
    any_language=True,
)
@money.rule("SIGN <minus ->? <n SUM>", any_language=True)
@money.rule("<minus minus|->? <n SUM> MONEY_NAME", not_after="NUMERAL", any_language=True)
@money.rule("<n SUM | half? a> MONEY_NAME", not_before="of|store|shop|account|sign", any_language=True)
@money.rule("<n SUM|a> MONEY_NAME and? <cents CENTS> (CENT|p)")
@money.rule("<n INTEGER|a> CURRENCY <cents TO_12|TO_24|TO_31|TO_59|TO_99>", not_before="COUNTED|am|pm|oclock|MONTH")
@money.rule("<cents INTEGER> (CENT|p)", not_after="at")
def _sum(phrase: Phrase) -> list[Money]:
    total = (amount(phrase["n"]) if phrase["n"] else 0) + Decimal(phrase.value("cents") or 0) / 100
    total, currency = -total if phrase["minus"] else total, _currency(phrase)
    # Prices in euros often keep the point between thousands, even in English.
    may_be_thousands = currency == "EUR" and phrase.context.language == "en" and total.as_tuple().exponent == -3
    return [Money(total * scale, currency) for scale in ((1000, 1) if may_be_thousands and 1 <= total < 1000 else (1,))]


@money.rule("SIGN? <n CENTS> <cents TO_12|TO_24|TO_31|TO_59|TO_99> MONEY_NAME?", found=False)
@money.rule("<n CENTS> <cents TO_24|TO_31|TO_59|TO_99> MONEY_NAME", not_before="note|notes|bill|bills")
def _spoken_price(phrase: Phrase) -> list[Money]:
    """A price like "nine ninety nine" has cents, but "two fifty dollars" is likelier to have hundreds."""
    if phrase.value("cents") < 10:
        return []
    hundreds = phrase.value("n") * 100 + phrase.value("cents")
    both = [Money(Decimal(hundreds) / 100, _currency(phrase)), Money(hundreds, _currency(phrase))]
    return both[::-1] if phrase.has("CURRENCY") and phrase.value("cents") < 95 else both


@money.rule("a? <n NOTE>")
def _note(phrase: Phrase) -> list[Money]:
    return [Money(phrase.value("n"), _currency(phrase))]
