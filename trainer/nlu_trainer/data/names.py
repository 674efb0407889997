"""People's names from many countries, which are neither typos nor evidence of a language."""

import pkgutil
import unicodedata
from functools import cache
from importlib import import_module

from faker.providers import person

from nlu_server.model.spelling import WORD


@cache
def known_names() -> frozenset[str]:
    """Faker's given names and surnames for every locale, in lower case, with their accents and without."""
    names: set[str] = set()
    for locale in pkgutil.iter_modules(person.__path__):
        provider = import_module(f"{person.__name__}.{locale.name}").Provider
        for attribute, values in vars(provider).items():
            if "names" in attribute and isinstance(values, list | tuple | dict):
                names.update(value for value in values if isinstance(value, str))
    text = " ".join(names).lower()
    plain = "".join(letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter))
    return frozenset(WORD.findall(f"{text} {plain}"))
