"""Each of the papers' formulas, on a padded batch, against a plain loop over one text or one window."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from transformers import AutoModel

from nlu_trainer.data.samplers import TripletSampler
from nlu_trainer.network.bert import BertEncoder
from nlu_trainer.network.heads.dense import DenseHead
from nlu_trainer.network.heads.seq2seq import Seq2SeqHead
from nlu_trainer.network.losses import triplet_loss
from nlu_trainer.network.rmcnn import Rmcnn
from nlu_trainer.recipe import BertSettings, HeadSettings, RmcnnSettings

IDS = [3, 9, 4, 11]
BATCH = torch.tensor([[*IDS, 0, 0, 0], [1, 2, 3, 4, 5, 6, 7]]), torch.tensor([[4], [7]])
# Label 2 has one example, and label 3 is out of scope.
LABELS = np.array([0, 1, 0, 3, 0, 2, 1, 0, 0, 3, 0, 1])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def gru_step(weights, value, state):
    input_weights, state_weights, input_bias, state_bias = weights.parameters()
    new, old = (input_weights @ value + input_bias).chunk(3), (state_weights @ state + state_bias).chunk(3)
    reset, update = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
    return (1 - update) * (new[2] + reset * old[2]).tanh() + update * state


def bidirectional(layer, values, speakers=None):
    """With speakers, the state is reset wherever they change."""
    speakers, directions = speakers or [0] * len(values), []
    for weights, order in ((layer.forwards, range(len(values))), (layer.backwards, reversed(range(len(values))))):
        states, speaker = {}, None
        for position in order:
            if speakers[position] != speaker:
                state, speaker = torch.zeros(weights.hidden_size), speakers[position]
            state = states[position] = gru_step(weights, values[position], state)
        directions.append(states)
    return [torch.cat([states[position] for states in directions]) for position in range(len(values))]


def three_tanh_layers_and_norm(layers, vector):
    linears = [layer for layer in layers if isinstance(layer, torch.nn.Linear)]
    assert len(linears) == 3
    for linear in linears:
        vector = (linear.weight @ vector + linear.bias).tanh()
    return vector / vector.square().sum().sqrt()


@pytest.mark.parametrize("margin", [0.1, 1.0, 15.0])
def test_the_triplet_loss_is_a_hinge_on_squared_distances(margin):
    anchors, positives, negatives = normalize(torch.randn(3, 20, 4), dim=2)
    losses = [
        max(0, (anchor - positive).square().sum().item() - (anchor - negative).square().sum().item() + margin)
        for anchor, positive, negative in zip(anchors, positives, negatives, strict=True)
    ]
    assert triplet_loss(anchors, positives, negatives, margin).item() == pytest.approx(np.mean(losses), abs=1e-5)


def test_all_margins_above_four_have_the_same_gradient():
    triplets = torch.randn(3, 20, 4, requires_grad=True)
    one, five, fifteen = (
        torch.autograd.grad(triplet_loss(*normalize(triplets, dim=2), margin), triplets)[0] for margin in (1, 5, 15)
    )
    assert torch.equal(five, fifteen) and not torch.equal(one, five)


def draw(kind, batches):
    sampler = TripletSampler(LABELS, out_of_scope=3, size=4, random=np.random.default_rng(0))
    return np.concatenate(list(islice(getattr(sampler, kind)(), batches)), axis=1)


@pytest.mark.parametrize("kind", ["random", "sequential"])
def test_every_valid_triplet_is_drawn_and_no_other(kind):
    everything = range(len(LABELS))
    valid = {
        (anchor, positive, negative)
        for anchor in everything
        for positive in everything
        for negative in everything
        if 3 != LABELS[anchor] == LABELS[positive] != LABELS[negative] and (anchor != positive or LABELS[anchor] == 2)
    }
    assert set(map(tuple, draw(kind, 3_000).T.tolist())) == valid


def test_random_sampling_draws_each_pair_of_labels_equally_often():
    anchors, _, negatives = LABELS[draw("random", 2_250)]
    pairs = Counter(zip(anchors, negatives, strict=True))
    assert list(pairs.values()) == pytest.approx([1_000] * 9, rel=0.12)


def test_sequential_sampling_takes_anchors_in_the_order_of_the_corpus():
    assert draw("sequential", 6)[0].tolist() == 2 * [0, 1, 2, 4, 5, 6, 7, 8, 10, 11]


@pytest.mark.parametrize("gru_size", [0, 5], ids=["CNN", "RMCNN"])
def test_the_convolutional_encoders(gru_size):
    settings = RmcnnSettings(tokens="words", gru_size=gru_size, filters=4, tanh_layers=(9, 7, 5))
    encoder = Rmcnn(torch.nn.Parameter(torch.randn(20, 8)), settings).eval()
    states = bidirectional(encoder.gru, encoder.table[IDS]) if gru_size else list(encoder.table[IDS])
    states += 2 * [torch.zeros_like(states[0])]
    maps = [
        torch.stack([(filters.weight @ torch.cat(states[at : at + width]) + filters.bias).relu() for at in range(4)])
        for width, filters in zip((1, 2, 3), encoder.pool.filters, strict=True)
    ]
    pooled = torch.cat([*(one.amax(0) for one in maps), *(one.mean(0) for one in maps)])
    torch.testing.assert_close(encoder(*BATCH)[0], three_tanh_layers_and_norm(encoder.output, pooled))


def test_the_word_gru_gives_the_state_in_which_each_direction_ends():
    encoder = Rmcnn(torch.nn.Parameter(torch.randn(20, 8)), RmcnnSettings(tokens="words", gru_size=5, filters=0)).eval()
    states = bidirectional(encoder.gru, encoder.table[IDS])
    torch.testing.assert_close(encoder(*BATCH)[0], normalize(torch.cat([states[-1][:5], states[0][5:]]), dim=0))


@pytest.mark.parametrize("pooling", ["tokens", "sentence"])
def test_the_bert_encoder(tiny_encoder, pooling):
    transformer = AutoModel.from_pretrained(tiny_encoder)
    encoder = BertEncoder(transformer, BertSettings(pooling=pooling, tanh_layers=(9, 7, 5))).eval()
    tokens = transformer(torch.tensor([IDS])).last_hidden_state[0]
    pooled = sum(tokens) / len(tokens) if pooling == "tokens" else tokens[0]
    torch.testing.assert_close(encoder(*BATCH)[0], three_tanh_layers_and_norm(encoder.output, pooled))


@pytest.mark.parametrize("speaker", [True, False])
def test_the_classifier_is_one_tanh_layer_on_the_vectors_and_the_speaker(speaker):
    head = DenseHead(6, intents=3, roles=2, prototypes=1, settings=HeadSettings(size=4, speaker=speaker))
    torch.nn.init.normal_(head.roles.weight)
    vectors = torch.randn(1, 1, 6)
    joined = torch.cat([vectors[0, 0], torch.eye(3)[2 if speaker else 0]])
    hidden = (torch.cat([head.hidden.weight, head.roles.weight.t()], dim=1) @ joined + head.hidden.bias).tanh()
    logits = head(vectors, torch.tensor([[1]]), torch.tensor([[2]]))[0]
    torch.testing.assert_close(logits[0], head.output.weight @ hidden + head.output.bias)


@pytest.mark.parametrize("attention", ["vanilla", "soft", "hard"])
@pytest.mark.parametrize("persona", [False, True])
@pytest.mark.parametrize("speakers", [[2, 2, 1, 2, 1], [2, 1, 1], [1]])
def test_the_hierarchical_encoder_and_the_decoder(attention, persona, speakers):
    settings = HeadSettings(window=5, context_size=4, persona=persona, attention=attention)
    head = Seq2SeqHead(6, intents=3, roles=0, prototypes=1, settings=settings).eval()
    vectors = torch.randn(1, 5, 6)
    turns = head.scale * vectors[0, : len(speakers)]
    states = bidirectional(head.dialogue, bidirectional(head.persona, turns, speakers) if persona else turns)

    decoded, wanted, layer = torch.zeros(4), [], head.decoder.attention
    for step in range(len(speakers)):
        weights = own = torch.eye(len(speakers))[step]
        if attention != "hard":
            scores = torch.cat([layer.score((layer.keys(state) + layer.query(decoded)).tanh()) for state in states])
            weights = (scores + own if attention == "soft" else scores).softmax(0)
        decoded = gru_step(head.decoder.cell, sum(map(torch.mul, weights, states)), decoded)
        wanted.append(head.output(decoded))

    padded = torch.tensor([speakers + [0] * (5 - len(speakers))])
    last, _, every = head(vectors, padded, padded)
    torch.testing.assert_close(last[0], wanted[-1])
    torch.testing.assert_close(every.reshape(5, 4)[: len(speakers), :3], torch.stack(wanted))
