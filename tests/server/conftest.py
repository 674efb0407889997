import pytest

from nlu_server.inference.scheduler import ServedModel, ThreadPools
from nlu_server.pipeline import Pipeline
from tests.server.calls import new_id
from tests.server.parts import memory_store, redis_store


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


@pytest.fixture(scope="session")
def pools():
    pools = ThreadPools(2, use_loop=True)
    yield pools
    pools.close()


@pytest.fixture
def model(tiny, pools):
    return ServedModel(tiny, pools)


@pytest.fixture(params=["memory", "redis"])
async def store(request, shared_redis):
    store = memory_store() if request.param == "memory" else redis_store(shared_redis.url, prefix=new_id())
    yield store
    await store.close()
