import itertools

import pytest
import torch
from torch.nn.functional import normalize

from nlu_trainer.network.heads.context import ContextGru
from nlu_trainer.network.losses import adversarial_loss, mined_triplet_loss
from nlu_trainer.network.prototypes import Prototypes
from nlu_trainer.network.rmcnn import WIDTHS, Rmcnn
from nlu_trainer.recipe import Recipe, RmcnnSettings


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_triplet_loss_equals_a_plain_loop_over_semi_hard_triplets():
    vectors, labels, margin = normalize(torch.randn(12, 4), dim=1), torch.arange(12) % 3, 0.8
    losses = []
    for anchor, positive, negative in itertools.permutations(range(12), 3):
        near, far = ((vectors[anchor] - vectors[other]).square().sum().item() for other in (positive, negative))
        if labels[anchor] == labels[positive] != labels[negative] and near < far < near + margin:
            losses.append(near - far + margin)
    assert len(losses) > 10
    assert mined_triplet_loss(vectors, labels, margin).item() == pytest.approx(sum(losses) / len(losses), abs=1e-5)


@pytest.mark.parametrize("labels", [[], [0], [0, 0], [0, 1, 2], [0, 0, -1], [-1, -1, 0]])
def test_a_batch_without_triplets_has_no_loss(labels):
    vectors = normalize(torch.randn(len(labels), 4), dim=1)
    assert mined_triplet_loss(vectors, torch.tensor(labels, dtype=torch.long), 0.4).item() == 0


def test_the_rmcnn_on_a_padded_batch_equals_a_plain_loop_over_one_text():
    rmcnn = Rmcnn(torch.nn.Parameter(torch.randn(20, 8)), RmcnnSettings(token_size=6, gru_size=5, filters=4), 8).eval()
    ids = [3, 9, 4, 11]
    tokens = rmcnn.norm(rmcnn.table[ids])
    inputs = rmcnn.project(tokens)
    states = torch.cat([rmcnn.gru.forwards(inputs)[0], rmcnn.gru.backwards(inputs.flip(0))[0].flip(0)], dim=1)
    states = torch.cat([states, torch.zeros(2, 10)])
    maps = [
        torch.stack([convolution(states[at : at + width].flatten()).relu() for at in range(len(ids))])
        for width, convolution in zip(WIDTHS, rmcnn.pool.filters, strict=True)
    ]
    pooled = torch.cat([*(m.amax(0) for m in maps), *(m.mean(0) for m in maps), tokens.mean(0)])

    batched = rmcnn(torch.tensor([[*ids, 0, 0, 0], [1, 2, 3, 4, 5, 6, 7]]), torch.tensor([[4], [7]]))
    torch.testing.assert_close(batched[0], normalize(rmcnn.output(pooled), dim=0))


def test_the_context_ignores_whatever_follows_the_last_turn():
    context = ContextGru(4, roles=2, size=6).eval()
    vectors, speakers = torch.randn(1, 5, 4), torch.tensor([[1, 2, 1, 0, 0]])
    padded, exact = context(vectors, speakers, speakers), context(vectors[:, :3], speakers[:, :3], speakers[:, :3])
    torch.testing.assert_close(padded, exact)
    torch.testing.assert_close(padded[0], vectors[:, 2])


def test_an_expected_intent_is_nearer_and_an_out_of_scope_example_is_further():
    prototypes = Prototypes(intents=2, per_label=1, size=3)
    prototypes.vectors.copy_(torch.eye(3))
    vectors = torch.tensor([[0.8, 0.6, 0.0], [0.8, 0.6, 0.0], [0.6, 0.0, 0.8]])
    expected = torch.tensor([[0.0, 0.0], [1.0, 0.0], [0.0, 0.0]])
    wanted = [0.8, 1 - 0.2 * (1 - prototypes.expected_discount), 0.6 - (0.8 - 0.6)]
    assert prototypes(prototypes.cosines(vectors), expected)[:, 0].tolist() == pytest.approx(wanted)


def test_effort_is_capped_for_large_data_and_raised_for_small():
    effort = Recipe().bert.effort
    assert effort.steps(200_000) == effort.steps(2_000_000) == effort.most // effort.batch_size
    assert effort.steps(64) == 64 * effort.most_passes // effort.batch_size


def test_adversarial_training_perturbs_each_text_along_its_own_gradient_by_the_same_distance():
    table, gradients = torch.nn.Embedding(6, 3).requires_grad_(False), torch.randn(2, 4, 3)
    ids, scale = torch.tensor([[0, 1, 2, 3], [4, 5, 0, 0]]), torch.ones((), requires_grad=True)

    def loss():
        return scale * (table(ids) * gradients).sum()

    plain = loss().item()
    worst = adversarial_loss(loss, table, strength=0.5)
    assert worst.item() == pytest.approx(plain + 0.5 * sum(gradient.norm().item() for gradient in gradients), abs=1e-5)
    assert (scale.grad.item(), loss().item()) == pytest.approx((plain, plain))
