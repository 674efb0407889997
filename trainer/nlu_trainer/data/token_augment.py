"""Augmentation of token sequences: perturbed texts for distillation, and gibberish as out-of-scope examples."""

import string
from collections import defaultdict
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import normalize

from nlu_server.model.tokenizer import Ids, TextTokenizer

_NEIGHBOURS = 12
_MAX_TOKENS = 48
_NAME_TOKENS = 9
_JUMP_RATE = 0.3


class TokenAugmenter:
    """Works on tokens and not words, so that it suits every script.

    `texts` are the training texts, each with a special token at both ends. `table` is the token embedding matrix.
    """

    def __init__(
        self, texts: Sequence[Ids], tokenizer: TextTokenizer, table: Tensor, seed: int, dialogues: bool
    ) -> None:
        self._dialogues = dialogues
        self._texts = texts
        self._tokenizer = tokenizer
        self._random = Random(seed)
        # Emoji are left out, or they would be all the neighbours of "yes" and "no".
        self._vocabulary_size = tokenizer.backend.get_vocab_size(with_added_tokens=False)
        self._places: defaultdict[int, list[tuple[Ids, int]]] = defaultdict(list)
        for ids in self._texts:
            for at, token in enumerate(ids):
                self._places[token].append((ids, at))
        self._neighbours = _nearest_tokens(sorted(self._places), table, self._vocabulary_size)

    def gibberish(self, length: int) -> Ids:
        """Return random letters or random tokens, about `length` tokens at most."""
        random = self._random
        count = random.randint(1, max(1, length - 2))
        # In a dialogue a name can be a whole turn, and a few random letters are easily mistaken for one.
        short = self._dialogues and random.random() < 0.5
        if short or random.random() < 0.25:
            count = random.randint(3, _NAME_TOKENS) if short else count
            words = ("".join(random.choices(string.ascii_lowercase, k=random.randint(2, 7))) for _ in range(count))
            ids = self._tokenizer.ids([" ".join(words)])[0]
            return [*ids[: count + 1], ids[-1]]
        source = random.choice(self._texts)
        return [source[0], *(self._random_token(source) for _ in range(count)), source[-1]]

    def perturbed(self) -> Ids:
        """Return a new text made of the training texts, with some tokens dropped, added or replaced."""
        random = self._random
        source = random.choice(self._texts)
        body = self._walk(source)
        if random.random() < 0.1:
            other = random.choice(self._texts)[1:-1]
            body = body[: random.randint(0, len(body))] + other[random.randint(0, len(other)) :]
        elif random.random() < 0.05:
            # This imitates an interim speech transcript.
            body = body[: random.randint(1, max(1, len(body)))]
        rate = random.uniform(0.02, 0.3)
        result: Ids = []
        for token in body[:_MAX_TOKENS]:
            chance = random.random() / rate
            if chance > 1:
                result.append(token)
            elif chance > 0.55:
                result.append(random.choice(self._neighbours[token]))
            elif chance > 0.35:
                result += [token, random.choice(random.choice(self._texts))]
            elif chance > 0.15:
                result.append(random.randrange(self._vocabulary_size))
        return [source[0], *result, source[-1]]

    def _walk(self, text: Ids) -> Ids:
        """Follow a text, and now and then go on from the same token in another, which keeps the result fluent."""
        body: Ids = []
        at = 1
        while at < len(text) - 1 and len(body) < _MAX_TOKENS:
            body.append(text[at])
            if self._random.random() < _JUMP_RATE:
                text, at = self._random.choice(self._places[text[at]])
            at += 1
        return body

    def _random_token(self, source: Ids) -> int:
        # Some real tokens keep the encoder from recognising gibberish only by its lack of function words.
        if len(source) > 6 and self._random.random() < 0.25:
            return self._random.choice(source[1:-1])
        return self._random.randrange(self._vocabulary_size)


@torch.no_grad()
def _nearest_tokens(tokens: list[int], table: Tensor, size: int) -> dict[int, list[int]]:
    """Each token's nearest neighbours among the first `size`, by the cosine of their centred embeddings."""
    unit = normalize(table - table[:size].mean(0), dim=1)
    count = min(_NEIGHBOURS + 1, size)
    nearest = torch.cat([(rows @ unit[:size].t()).topk(count).indices[:, 1:] for rows in unit[tokens].split(256)])
    return dict(zip(tokens, nearest.tolist(), strict=True))
