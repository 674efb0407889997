"""The synthetic texts, and what the RMCNN learns from them."""

from unittest.mock import Mock

import torch
from transformers import AutoModel

from harness.tiny_models import tiny_recipe
from nlu_data.turns import OUT_OF_SCOPE, Example
from nlu_trainer.data.labels import LabelSpace
from nlu_trainer.data.token_augment import TokenAugmenter
from nlu_trainer.fit import stages
from nlu_trainer.fit.embedding import encode_all
from nlu_trainer.fit.pretrained import load_tokenizer
from nlu_trainer.fit.setup import TrainingSetup
from nlu_trainer.progress import Reporter

QUIET = Reporter(quiet=True)


def test_synthetic_texts_cross_from_one_example_to_another_at_a_shared_word(tiny_encoder):
    tokenizer = load_tokenizer(str(tiny_encoder), 48)
    table = AutoModel.from_pretrained(tiny_encoder).get_input_embeddings().weight
    augmenter = TokenAugmenter(tokenizer.ids(["please book a table", "cancel a booking"]), tokenizer, table, 0, False)
    made = [augmenter.perturbed() for _ in range(400)]
    crossed, spliced = tokenizer.ids(["cancel a table", "cancel book a table"])
    assert made.count(crossed) > 5 + 2 * made.count(spliced)


def test_the_synthetic_texts_of_a_closed_set_do_not_repeat_each_other(monkeypatch, tiny_encoder, example):
    rows = [[Example(turn.text, "", turn.intent)] for turns in example for turn in turns if len(turn.text) > 40]
    rows = [[turn] for [turn] in rows if turn.intent not in (None, OUT_OF_SCOPE)]
    recipe = tiny_recipe(tiny_encoder, steps=2, closed_set=True)
    monkeypatch.setattr(stages, "Teacher", teacher := Mock(return_value=None))
    stages.fit(rows, TrainingSetup(recipe, rows, LabelSpace.of(rows, closed_set=True), QUIET), QUIET)
    texts = [tuple(ids) for ids in teacher.call_args.args[2]]
    assert len(set(texts)) > 0.95 * len(texts)


def test_the_rmcnn_imitates_bert_on_new_text_before_it_sees_a_label(monkeypatch, tiny_encoder, example):
    rows = [[Example(turn.text, "", turn.intent)] for turns in example for turn in turns if turn.intent]
    setup = TrainingSetup(tiny_recipe(tiny_encoder), rows, LabelSpace.of(rows, closed_set=False), QUIET)
    monkeypatch.setattr(stages, "fit_head", lambda *_: None)
    network = stages.fit(rows[::2], setup, QUIET)
    ids = setup.tokenizers["bert"].ids([turn.text for [turn] in rows[1::2]])
    student, teacher = (encode_all(encoder, ids, QUIET, "") for encoder in (network.rmcnn, network.bert))
    assert torch.cosine_similarity(student - teacher.mean(0), teacher - teacher.mean(0)).mean() > 0.7
