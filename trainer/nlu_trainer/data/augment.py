"""Data augmentation: speech-like text, typos, altered and random token sequences, and intents' names as examples."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import normalize

from nlu_data.turns import OUT_OF_SCOPE, Conversation, Example, count_intents
from nlu_server.model.tokenizer import Ids, TextTokenizer

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~¡¿،؟।\u2010-\u2027\u3001-\u3003\uff01\uff0c\uff1f]")
_APOSTROPHE = re.compile(r"(?<=\w)['\u2019](?=\w)")
_WORD = re.compile(r"[^\W\d_]{3,}")
_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEARBY_KEYS = {
    key: "".join(near[max(0, column - 1) : column + 2] for near in _KEYS[max(0, row - 1) : row + 2]).replace(key, "")
    for row, keys in enumerate(_KEYS)
    for column, key in enumerate(keys)
}

_NEIGHBOURS = 12
_LONGEST = 48
_NAME_TOKENS = 9

_BETWEEN_WORDS = re.compile(r"[\s\d_./#:-]+|(?<=[a-z])(?=[A-Z])")


def as_speech(text: str, random: Random) -> str:
    """Lower case and no punctuation. Recognisers differ on apostrophes."""
    parts = (_PUNCTUATION.sub(random.choice(("", " ")), part) for part in _APOSTROPHE.split(text.lower()))
    return " ".join(random.choice(("'", "", "", " ")).join(parts).split()) or text


def with_typo(text: str, random: Random) -> str:
    """One letter of one word is dropped, doubled, swapped with the next, replaced, or followed by a stray one."""
    words = list(_WORD.finditer(text))
    if not words:
        return text
    word = random.choice(words)
    at = random.randrange(word.start(), word.end())
    letter = text[at]
    stray = random.choice(
        _NEARBY_KEYS.get(letter.lower(), word[0]) if random.random() < 0.6 else random.choice(words)[0]
    )
    if at + 1 < word.end() and random.random() < 0.25:
        return text[:at] + text[at + 1] + letter + text[at + 2 :]
    return text[:at] + random.choice(("", "", letter * 2, stray, stray, letter + stray)) + text[at + 1 :]


class Alterations:
    """Works on tokens, not words, so that it suits every script. The first and last token of a text are markers."""

    def __init__(self, texts: Sequence[Ids], reader: TextTokenizer, table: Tensor, seed: int, dialogues: bool) -> None:
        self._dialogues = dialogues
        self._texts = texts
        self._reader = reader
        self._random = Random(seed)
        self._vocabulary = reader.backend.get_vocab_size()
        self._neighbours = _nearest_tokens(sorted({token for ids in texts for token in ids}), table[: self._vocabulary])

    def nonsense(self, length: int) -> Ids:
        """About `length` tokens at most, of keyboard noise or of random words."""
        draw = self._random
        count = draw.randint(1, max(1, length - 2))
        # In a dialogue a name can be a whole turn, and a few keys are what is most easily taken for one.
        short = self._dialogues and draw.random() < 0.5
        if short or draw.random() < 0.25:
            count = draw.randint(3, _NAME_TOKENS) if short else count
            words = ("".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 7))) for _ in range(count))
            ids = self._reader.ids([" ".join(words)])[0]
            return [*ids[: count + 1], ids[-1]]
        model = draw.choice(self._texts)
        return [model[0], *(self._random_token(model) for _ in range(count)), model[-1]]

    def altered(self) -> Ids:
        """A training text with some tokens dropped, swapped or replaced, or joined to part of another text."""
        draw = self._random
        model = draw.choice(self._texts)
        body = model[1:-1]
        if draw.random() < 0.25:
            other = draw.choice(self._texts)[1:-1]
            body = body[: draw.randint(0, len(body))] + other[draw.randint(0, len(other)) :]
        elif draw.random() < 0.1:
            # As an interim turn is.
            body = body[: draw.randint(1, max(1, len(body)))]
        rate = draw.uniform(0.1, 0.5)
        result: Ids = []
        for token in body[:_LONGEST]:
            chance = draw.random() / rate
            if chance > 1:
                result.append(token)
            elif chance > 0.5:
                result.append(draw.choice(self._neighbours[token]))
            elif chance > 0.35:
                result.append(draw.choice(draw.choice(self._texts)))
            elif chance > 0.2:
                result.append(draw.randrange(self._vocabulary))
        return [model[0], *result, model[-1]]

    def _random_token(self, model: Ids) -> int:
        # A few tokens of real text keep the encoder from telling nonsense by its lack of small words alone.
        if len(model) > 6 and self._random.random() < 0.25:
            return self._random.choice(model[1:-1])
        return self._random.randrange(self._vocabulary)


@torch.no_grad()
def _nearest_tokens(tokens: list[int], table: Tensor) -> dict[int, list[int]]:
    unit = normalize(table - table.mean(0), dim=1)
    count = min(_NEIGHBOURS + 1, len(table))
    nearest = torch.cat([(rows @ unit.t()).topk(count).indices[:, 1:] for rows in unit[tokens].split(256)])
    return dict(zip(tokens, nearest.tolist(), strict=True))


def names_as_examples(conversations: Sequence[Conversation], below: int) -> list[Conversation]:
    """For intents with fewer examples than `below`. Names that differ only by a number say nothing."""
    counts = count_intents(conversations)
    texts = {intent: " ".join(_BETWEEN_WORDS.sub(" ", intent).lower().split()) for intent in sorted(counts)}
    uses = Counter(texts.values())
    return [
        [Example(text, "", intent)]
        for intent, text in texts.items()
        if intent != OUT_OF_SCOPE and counts[intent] < below and len(text) > 1 and uses[text] == 1
    ]
