"""A tiny encoder built on the spot, and quick recipes for it."""

import csv
from pathlib import Path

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


def tiny_settings(encoder, steps=150):
    """Small sizes and few steps, to lay over any preset."""

    def effort(rate):
        seen = 32 * steps
        return {"passes": 1, "least": seen, "most_passes": steps, "most": seen, "batch_size": 32, "learning_rate": rate}

    return {
        "max_tokens": 48,
        # In FP32, the answers are the same as Triton's.
        "bert": {"name": str(encoder), "precision": "fp32", "effort": effort(5e-3)},
        "rmcnn": {"token_size": 24, "gru_size": 16, "imitations_per_turn": 1, "effort": effort(1e-2)},
        "head": {"context_size": 32, "size": 32, "effort": effort(1e-2)},
        "tagger": {"effort": effort(1e-2), "bert_effort": effort(1e-2)},
    }


def tiny_recipe(encoder, steps=150, **settings):
    from nlu_trainer.config import load_recipe

    return load_recipe("fast", None, tiny_settings(encoder, steps), {"rmcnn": {"filters": 16}}, settings)


def other_recipe(encoder):
    """Another window and vector size than `tiny_recipe`'s, and no cascade."""
    return tiny_recipe(encoder, steps=60, encoders=["bert"], bert={"tanh_layers": [24]}, head={"window": 4})


def train_example(folder, example, recipe, entities=True):
    from nlu_data.corpus import read_conversations
    from nlu_data.definitions import read_definitions
    from nlu_trainer.folder.training_data import TrainingData
    from nlu_trainer.training import train

    validation = read_conversations([EXAMPLE / "validation.csv"])
    if not entities:
        example, validation = without_entities(example), without_entities(validation)
    data = TrainingData([(EXAMPLE / "train.csv", example)])
    definitions = read_definitions(EXAMPLE / "entities.toml") if entities else None
    train(example, folder, recipe, validation, data=data, definitions=definitions)
    return folder


def without_entities(conversations):
    return [[turn._replace(entities=None) for turn in turns] for turns in conversations]


def write_unmarked(name, folder):
    """Copy one of the example's files without its markup, which `label` would take for text."""
    from nlu_data.markup import parse_markup

    with (EXAMPLE / name).open(encoding="utf-8", newline="") as marked:
        rows = [[parse_markup(cell)[0] for cell in row] for row in csv.reader(marked)]
    with (folder / name).open("w", encoding="utf-8", newline="") as unmarked:
        csv.writer(unmarked).writerows(rows)
    return folder / name
