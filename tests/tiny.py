"""A tiny encoder built on the spot, and quick recipes for it."""

from dataclasses import replace
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parent.parent / "examples" / "restaurant"


def build_encoder(folder, texts, size=32, family="bert"):
    """Save a one-layer transformer with random weights, and a tokenizer that knows the words of `texts`."""
    import re
    import string

    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    characters = string.ascii_lowercase + string.digits + string.punctuation
    words = sorted({word for text in texts for word in re.findall(r"[a-z]{2,}", text.lower())})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{c}" for c in characters), *words]
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        family,
        vocab_size=len(tokens),
        hidden_size=size,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=size,
    )
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


def tiny_recipe(encoder, steps=150, **sizes):
    from nlu_trainer.recipe import Effort, Recipe, Sizes

    def effort(rate):
        return Effort(passes=1, least=32 * steps, most_passes=steps, most=32 * steps, batch_size=32, learning_rate=rate)

    small = Sizes(max_tokens=48, token_size=24, gru_size=16, filters=16, context_size=32, head_size=32)
    return Recipe(str(encoder), True, replace(small, **sizes), effort(5e-3), effort(1e-2), imitations_per_turn=1)


def other_recipe(encoder):
    """Another window and vector size than `tiny_recipe`'s, and no cascade."""
    return tiny_recipe(encoder, steps=60, window=4, cascade=False)


def train_example(folder, example, recipe):
    from nlu_data.corpus import read_conversations
    from nlu_trainer.training import train

    train(example, folder, recipe, read_conversations([EXAMPLE / "validation.csv"]))
    return folder


def assert_same_answers(got, wanted):
    """The one-answer rule: the same intent, and a confidence within 0.001."""
    assert [answer.intent or None for answer in got] == [answer.intent or None for answer in wanted]
    assert [answer.confidence for answer in got] == pytest.approx([answer.confidence for answer in wanted], abs=1e-3)
