"""The words that values are made of. Each has a kind, which the grammars name, and perhaps a value.

A kind in capitals is a class of words. Any other is one word and its spellings. An English word that is not listed is
its own kind.
"""

from typing import Any

Lexicon = dict[str, tuple[str, Any]]

MINUTE, HOUR, DAY = 60, 3600, 86400
# A month and a year have no one length. Dates count them by the calendar, and only durations use these.
UNIT_SECONDS = {
    "seconds": 1,
    "minute": MINUTE,
    "hour": HOUR,
    "day": DAY,
    "night": DAY,
    "week": 7 * DAY,
    "fortnight": 14 * DAY,
    "month": 30 * DAY,
    "year": 365 * DAY,
}


def _kind(kind: str, words: str, value: Any = None) -> Lexicon:
    return dict.fromkeys(words.split(), (kind, value))


def _numbered(kind: str, groups: str, first: int) -> Lexicon:
    return {word: (kind, number) for number, words in enumerate(groups.split(","), first) for word in words.split()}


def _valued(kind: str, **words_of_value: str) -> Lexicon:
    return {word: (kind, value) for value, words in words_of_value.items() for word in words.split()}


def _spellings(**words_of_kind: str) -> Lexicon:
    return {word: (kind, None) for kind, words in words_of_kind.items() for word in (kind, *words.split())}


_CODES = "usd eur gbp jpy cny inr chf cad aud nzd sgd hkd mxn brl zar sek nok dkk pln czk huf thb krw aed ngn"
_EVERYWHERE: Lexicon = {
    **{code: ("CURRENCY", code.upper()) for code in _CODES.split()},
    **_valued("SIGN", USD="$ us$", GBP="£", EUR="€", INR="₹", KRW="₩", THB="฿", NGN="₦", RUB="₽", TRY="₺", ILS="₪"),
    **_valued("SIGN", CAD="c$ ca$", AUD="a$ au$", NZD="nz$", HKD="hk$", SGD="s$", BRL="r$"),
    **_kind("SIGN", "¥"),
    **_valued("CURRENCY", EUR="euro euros", THB="baht บาท", JPY="yen 円", CNY="yuan rmb", PLN="zloty zł"),
    **_kind("HEDGE", "+ < > ≤ ≥ ="),
    **_kind("RATIO", "% percent times"),
}

ENGLISH: Lexicon = {
    **_EVERYWHERE,
    **_numbered(
        "MONTH_NAME",
        "january, february feb,, apr,, jun, july jul, aug, september sept sep, october oct, november nov",
        1,
    ),
    **_kind("MONTH_NAME", "december dec", 12),
    # These are also names or other words, so it takes more to find them.
    **_numbered("MONTH_HOMONYM", "jan,, march mar, april, may, june,, august", 1),
    **_numbered(
        "WEEKDAY_NAME",
        "monday, tuesday tue tues, wednesday weds wensday, thursday thu thur thurs, friday fri, saturday, sunday",
        0,
    ),
    **_numbered("WEEKDAY_HOMONYM", "mon,, wed,,, sat, sun", 0),
    **_spellings(
        today="todays tdy",
        tomorrow="tomorrows tommorow tommorrow tomorow tmrw tmr tmw tomoz tomo",
        yesterday="yesterdays yday",
        tonight="tonights tonite",
        seconds="sec secs",
        minute="minutes min mins",
        hour="hours hr hrs",
        day="days",
        night="nights nite",
        week="weeks wk wks",
        fortnight="fortnights",
        month="months mth mths",
        year="years yr yrs",
        weekend="wknd",
        quarter="quarters",
        a="an",
        oh="o",
        about="around approx approximately roughly circa ~",
        until="till til untill",
        through="thru",
        coming="upcoming",
        this="current",
        christmas="xmas",
        valentine="valentines",
        patrick="patricks paddy paddys",
        noon="midday",
        minus="negative",
        me="myself",
        my="our his her their your",
        dozen="dozens",
        we="we're we'll",
        none="nobody",
        maybe="perhaps probably um uh er erm",
    ),
    **_kind("and", "&"),
    **_kind("plus", "+"),
    **_kind("at", "@"),
    **_kind("SCALE", "grand", 1000),
    **_kind("SCALE", "lakh lakhs", 10**5),
    **_kind("SCALE", "mil mn", 10**6),
    **_kind("SCALE", "crore crores", 10**7),
    **_kind("SCALE", "bn", 10**9),
    **_kind("SCALE", "trillion", 10**12),
    **_valued("CURRENCY", USD="dollar dollars buck bucks", GBP="pound pounds quid sterling", INR="rupee rupees rs"),
    **_kind("CURRENCY", "peso pesos franc francs krona kronor krone kroner kr dirham dirhams"),
    **_valued("COUNTRY", USD="american", CAD="canadian", AUD="australian aussie", SGD="singapore", MXN="mexican"),
    **_valued("COUNTRY", CHF="swiss", GBP="british", INR="indian", JPY="japanese", SEK="swedish", DKK="danish"),
    **_valued("CENT", GBP="pence penny"),
    **_kind("CENT", "cent cents ¢"),
    **_kind("NOTE", "fiver", 5),
    **_kind("NOTE", "tenner", 10),
    **_kind(
        "PERSON",
        """person adult child kid baby infant toddler teenager guest friend colleague wife husband partner girlfriend
        boyfriend fiance fiancee spouse mum mom mother dad father son daughter brother sister niece nephew aunt uncle
        cousin grandma grandpa grandmother grandfather granddad grandad boss mate boy girl man woman other passenger""",
    ),
    **_kind(
        "PEOPLE",
        """people persons ppl pax adults children kids babies infants toddlers teenagers guests friends colleagues sons
        daughters brothers sisters cousins mates boys girls men women others passengers seniors students""",
    ),
    **_kind("THING", "room suite ticket seat table bed bag"),
    **_kind("THINGS", "rooms suites tickets seats tables beds bags"),
    **_kind("MEASURE", "star stars degree degrees mile miles km kg points"),
    **_kind("TWO_PEOPLE", "twins parents"),
    **_kind("PAIRS", "couples pairs"),
    # Beside a number, these make it some other number, or none.
    **_kind(
        "HEDGE",
        """not nor never neither except excluding but more less fewer than under above below least most max maximum
        minimum few several many some hundreds thousands millions billions per twice thirds halves fifths
        tenths squared cubed odd something extra additional short apiece score zillion gazillion families groups
        large big fives tens twenties too hundered hunderd hundread thousnd thousend thousan milion millon billon""",
    ),
}

ENGLISH_NUMBER_WORDS = frozenset(
    """zero nought one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fourty fifty sixty seventy eighty ninety hundred thousand million
    billion first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth""".split()  # noqa: SIM905
)

# All other languages share this. It has only what stands beside a number.
FOREIGN: Lexicon = {
    **_EVERYWHERE,
    **_kind("for", "para por somos pour für per voor til unos unas environ etwa circa ongeveer cirka"),
    **_kind("one", "eine einen einer", 1),
    **_kind("minus", "menos moins minus meno min"),
    **_kind("PEOPLE", "personas personnes personen persone pessoas personer คน 人 位 个 个人 個 名 명"),
    **_valued("CURRENCY", USD="dólar dólares dolares dollar dollars dollari", GBP="libras sterline", BRL="reais"),
    **_kind(
        "HEDGE",
        """y o u no más mas medio media docena docenas et ou pas plus demi demie douzaine douzaines und oder bis nicht
        mehr halb dutzend mio mrd e non più mezzo mezza dozzina dozzine não mais meio meia dúzia dúzias en of tot niet
        meer half dozijn og eller ikke mere halv dusin k m pares paires paar prozent procent percento pourcent""",
    ),
}

TEXT2NUM_LANGUAGES = frozenset({"da", "de", "en", "es", "fr", "it", "nl", "pt"})
DECIMAL_COMMA_LANGUAGES = frozenset(
    """af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl nn no pl pt ro ru sk sl sq
    sr sv tr uk uz vi""".split()  # noqa: SIM905
)
