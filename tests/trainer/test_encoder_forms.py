"""The packed form of an encoder, which trains on a CPU, and its inference form, against the plain one."""

import pytest
import torch
from torch import nn
from transformers import AutoConfig, AutoModel

from nlu_server.model.graphs import pad
from nlu_trainer.export.prepare import for_inference
from nlu_trainer.fit import embedding
from nlu_trainer.fit.loop import fast_dropout, training_mode
from nlu_trainer.network.bert import BertEncoder, PackedBert
from nlu_trainer.network.losses import adversarial_loss
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.recipe import BertSettings, RmcnnSettings

ROWS = [[2, 9, 4, 11, 3], [7], [2, 5, 5, 6, 7, 8, 9, 10, 3], [2, 3], [2, 12, 13, 9, 3]]


@pytest.fixture(autouse=True)
def seeded_and_exact(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(embedding, "reduced_precision", lambda *_: torch.autocast("cpu", enabled=False))


def bert(family, dropout=0.1, **settings):
    sizes = {"hidden_size": 12, "num_attention_heads": 3, "intermediate_size": 16, "num_hidden_layers": 2}
    dropouts = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": dropout}
    config = AutoConfig.for_model(family, vocab_size=20, initializer_range=0.5, **sizes, **dropouts)
    return BertEncoder(AutoModel.from_config(config), BertSettings(**settings))


def rmcnn(**settings):
    sizes = {"token_size": 6, "gru_size": 5, "filters": 4}
    return Rmcnn(nn.Parameter(torch.randn(20, 8)), RmcnnSettings(**sizes | settings), 8)


def padded(encoder, rows):
    return encoder(**{name: torch.from_numpy(array) for name, array in pad(rows).items()})


def gradients(encoder, loss):
    loss.backward()
    found = {name: weight.grad for name, weight in encoder.named_parameters() if weight.grad is not None}
    encoder.zero_grad()
    return found


ENCODERS = {
    "bert": lambda: bert("bert"),
    "first token": lambda: bert("bert", pooling="sentence", tanh_layers=(4,), tune_table=True),
    "roberta": lambda: bert("roberta"),
    "xlm-roberta": lambda: bert("xlm-roberta"),
    "mpnet": lambda: bert("mpnet"),
    "rmcnn": rmcnn,
    "cnn": lambda: rmcnn(gru_size=0),
    "word gru": lambda: rmcnn(tokens="words", filters=0),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_a_training_batch_has_the_vectors_and_gradients_of_the_padded_encoder(name):
    encoder = ENCODERS[name]().eval()
    direction = torch.randn(len(ROWS), encoder.size)
    got, wanted = embedding.encode(encoder, ROWS), padded(encoder, ROWS)
    torch.testing.assert_close(got, wanted)
    found = [gradients(encoder, (vectors * direction).sum()) for vectors in (got, wanted)]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *((name, PackedBert) for name in ("bert", "first token", "roberta", "xlm-roberta")),
        *((name, for_inference) for name in ENCODERS if name != "rmcnn"),
    ],
)
def test_every_form_of_an_encoder_gives_the_token_states_of_each_text_alone(name, form):
    encoder, rows = ENCODERS[name]().eval(), sorted(ROWS, key=len)
    got = padded(form(encoder).token_states, rows)
    for ids, states, mask in zip(rows, got.states, got.mask, strict=True):
        [alone] = padded(encoder.token_states, [ids]).states
        assert len(alone) == len(ids)
        torch.testing.assert_close(states[mask], alone, atol=1e-4, rtol=1e-4)


def test_the_inference_form_of_the_rmcnn_gives_the_vector_of_each_text_alone():
    encoder = rmcnn().eval()
    alone = torch.cat([padded(encoder, [ids]) for ids in ROWS])
    torch.testing.assert_close(padded(for_inference(encoder), ROWS), alone, atol=1e-3, rtol=0)


def test_adversarial_training_perturbs_packed_texts_as_it_does_padded_ones():
    encoder = bert("bert").eval()
    table = encoder.transformer.get_input_embeddings()
    found = [
        gradients(encoder, adversarial_loss(lambda run=run: run(encoder, ROWS)[:, 0].sum(), table, 0.5))
        for run in (embedding.encode, padded)
    ]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(share):
    dropped = fast_dropout(torch.ones(333, 1_001), share)
    assert (dropped == 0).float().mean().item() == pytest.approx(share, abs=0.005)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - share)], rel=1e-3)


def test_a_layer_drops_once_in_training_mode_and_not_after_it():
    module = nn.Sequential(nn.Linear(1, 10_000), nn.Dropout(0.5))
    with training_mode([module]):
        assert (module(torch.ones(1)) == 0).float().mean().item() == pytest.approx(0.5, abs=0.02)
    assert module(torch.ones(1)).all() and not module.training


@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_packed_attention_has_the_dropout_that_the_encoder_asks_for(dropout):
    encoder = bert("bert", dropout)
    with training_mode([encoder]):
        assert torch.equal(embedding.encode(encoder, ROWS), embedding.encode(encoder, ROWS)) == (dropout == 0)
