"""The models and servers that the whole suite shares."""

import sys
from contextlib import ExitStack

import pytest

import nlu_trainer  # noqa: F401  It must set up torch's threads before any test imports torch.
from harness.servers import PATIENCE, Certificates, Redis, Server
from harness.tiny_models import EXAMPLE, build_encoder, other_recipe, tiny_recipe, train_example


@pytest.fixture(scope="session")
def example():
    """The bundled example's training conversations."""
    from nlu_data.corpus import read_conversations

    return read_conversations([EXAMPLE / "train.csv"])


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, example):
    return build_encoder(tmp_path_factory.mktemp("encoder"), [turn.text for turns in example for turn in turns])


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, example, tiny_encoder):
    """A dialogue model with entities and a window of 16, whose gate sends some turns each way."""
    return _train(tmp_path_factory, example, tiny_recipe(tiny_encoder))


@pytest.fixture(scope="session")
def other_model(tmp_path_factory, example, tiny_encoder):
    """The same intents with another window and vector size, no cascade and no entities."""
    return _train(tmp_path_factory, example, other_recipe(tiny_encoder), entities=False)


@pytest.fixture(scope="session")
def example_model(tmp_path_factory, example):
    """The bundled example as `make demo` trains it, with the real encoder."""
    from nlu_trainer.recipe import Recipe

    return _train(tmp_path_factory, example, Recipe())


def _train(tmp_path_factory, example, recipe, entities=True):
    return train_example(tmp_path_factory.mktemp("models") / "model", example, recipe, entities)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates.make(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def start_redis():
    """Starts a `Redis` that lasts as long as the test."""
    with ExitStack() as stack:
        yield lambda *config, **options: stack.enter_context(Redis(*config, **options))


@pytest.fixture
def start_server():
    """Starts a `Server` that lasts as long as the test."""
    with ExitStack() as stack:
        yield lambda model, **options: stack.enter_context(Server(model, **options))


@pytest.fixture(scope="session")
def shared_redis():
    """For tests that leave it running and use keys of their own."""
    with Redis() as running:
        yield running


@pytest.fixture(scope="session")
def shared_server(tiny_model, shared_redis):
    """The tiny model with Redis and default limits, for tests that leave it running and use ids of their own."""
    with Server(tiny_model, redis=shared_redis.url, redis_timeout=PATIENCE, http_port=0) as running:
        yield running


@pytest.fixture(scope="session")
def triton_server(tmp_path_factory, tiny_model):
    """A Triton that has loaded `tiny_model`."""
    from harness.triton import Triton
    from nlu_trainer.export.triton import export

    if sys.platform != "linux":
        pytest.skip("Triton runs only on Linux")
    scratch = tmp_path_factory.mktemp("triton")
    export(tiny_model, scratch / "repository")
    with Triton(scratch / "repository", scratch) as server:
        yield server
