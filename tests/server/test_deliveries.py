"""Answers that are on their way out go before the next first pass on the event loop."""

import asyncio

import pytest

from harness.servers import PATIENCE
from nlu_data.turns import Turn
from nlu_server.inference.deliveries import Deliveries
from nlu_server.inference.scheduler import ServedModel, ThreadPools
from tests.server.calls import reason, turn
from tests.server.parts import answer, log_on, memory_store, service_with_valve, until


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr("nlu_server.inference.deliveries._MAX_WAIT_SECONDS", 10 * PATIENCE)


@pytest.fixture
def pools():
    pools = ThreadPools(1, use_loop=True)
    yield pools
    pools.close()


class Step:
    """Stands for a trip to the store or a write, and lasts until it is told to end."""

    def __init__(self):
        self.begun = 0
        self.end = asyncio.Event()

    async def __call__(self, *_):
        self.begun += 1
        await self.end.wait()


async def test_turns_that_come_during_a_trip_to_the_store_wait_for_it_and_share_a_batch(patient, tiny, pools):
    batches, pipeline, store = [], tiny.replaced(tiny.manifest), memory_store()
    first_pass = pipeline.first_pass
    pipeline.first_pass = lambda windows: batches.append(len(windows)) or first_pass(windows)
    store.append = trip = Step()
    model, log = ServedModel(pipeline, pools), log_on(store)
    tasks = [asyncio.create_task(answer(log, turn("first"), model))]
    await until(lambda: trip.begun)
    for name in "abc":
        tasks.append(asyncio.create_task(answer(log, turn(name), model)))
        await asyncio.sleep(0.01)
    assert batches == [1]
    trip.end.set()
    assert {reason(each) for each in await asyncio.gather(*tasks)} == {None}
    assert batches == [1, 3]


async def test_a_full_batch_waits_for_no_delivery(patient, tiny, pools):
    model, trip = ServedModel(tiny, pools), Step()
    stuck = asyncio.create_task(pools.deliveries.track(trip()))
    await until(lambda: trip.begun)
    async with asyncio.timeout(PATIENCE):
        await asyncio.gather(*(model.label([Turn(text="hello")], interim=False) for _ in range(32)))
    stuck.cancel()


async def test_a_write_to_a_stream_is_waited_for(patient, tiny_model):
    async def requests():
        yield turn("c")

    with service_with_valve(tiny_model) as (service, _):
        stream = asyncio.create_task(service.stream_turns(requests(), write := Step()))
        await until(lambda: write.begun)
        waiting = asyncio.create_task(service._models.current.deliveries.wait())
        await asyncio.sleep(0.01)
        assert not waiting.done()
        write.end.set()
        await asyncio.wait_for(asyncio.gather(stream, waiting), PATIENCE)


async def test_a_delivery_that_hangs_is_waited_for_briefly_and_only_once(request):
    deliveries, write = Deliveries(), Step()
    stuck = asyncio.create_task(deliveries.track(write()))
    await until(lambda: write.begun)
    await asyncio.wait_for(deliveries.wait(), PATIENCE)
    request.getfixturevalue("patient")
    await asyncio.wait_for(deliveries.wait(), PATIENCE)
    stuck.cancel()
