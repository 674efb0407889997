import pytest

from nlu_server.pipeline import Pipeline


@pytest.fixture(scope="session")
def tiny(tiny_model):
    return Pipeline.load(tiny_model)


@pytest.fixture(scope="session")
def other(other_model):
    return Pipeline.load(other_model)


@pytest.fixture(scope="session")
def dialogues(example):
    return [conversation for conversation in example if len(conversation) > 3]


@pytest.fixture(scope="session")
def long_talk(dialogues):
    """More turns than a store keeps."""
    return [said for dialogue in dialogues for said in dialogue][:100]
