"""The batches that a `Batcher` makes of the items that it is given."""

import asyncio
from types import SimpleNamespace

import pytest

from nlu_server.batcher import Batcher
from nlu_server.errors import UnavailableError

STEP = 0.00008


@pytest.fixture
def batch_sizes(monkeypatch):
    """Run batches of the `earlier` sizes. Then submit one item, and `arrivals` more at each step of a slow clock."""
    clock = [0.0]
    monkeypatch.setattr("nlu_server.batcher.time", SimpleNamespace(perf_counter=lambda: clock[0]))

    async def batch_sizes(earlier, arrivals, target_size=100):
        sizes = []

        async def note(items):
            sizes.append(len(items))
            return items

        async def until_answered(futures, arrivals):
            while not futures[0].done():
                await asyncio.sleep(0)
                clock[0] += STEP
                futures += map(batcher.submit, range(next(arrivals, 0)))

        batcher = Batcher(note, max_size=1000, concurrency=1, target_size=target_size)
        for size in earlier:
            await until_answered(list(map(batcher.submit, range(size))), iter(()))
        await until_answered([batcher.submit(0)], iter(arrivals))
        await batcher.abandon()
        return sizes[len(earlier)]

    return batch_sizes


@pytest.mark.parametrize(
    "earlier", [(), (1,), (3,), (8, 1)], ids=["first", "after a lone item", "light load", "load has passed"]
)
async def test_without_load_a_lone_item_runs_at_once(batch_sizes, earlier):
    assert await batch_sizes(earlier, [1, 1, 1]) == 1


async def test_under_load_a_batch_waits_through_a_short_pause_and_not_a_long_one(batch_sizes):
    assert await batch_sizes([4], [1, 0, 1, 0, 0, 0, 0, 0, 1]) == 3


async def test_under_load_a_batch_starts_at_its_target_size(batch_sizes):
    assert await batch_sizes([4], [4] * 10, target_size=10) == 13


async def test_a_steady_flow_holds_a_batch_for_six_milliseconds_at_most(batch_sizes):
    assert await batch_sizes([4], [1] * 200) == pytest.approx(0.006 / STEP, abs=2)


async def test_an_item_that_breaks_its_batch_fails_alone():
    async def invert(numbers):
        return [1 / number for number in numbers]

    batcher = Batcher(invert, max_size=8, concurrency=1)
    one, zero, two = await asyncio.gather(*map(batcher.submit, [1, 0, 2]), return_exceptions=True)
    assert (one, type(zero), two) == (1, ZeroDivisionError, 0.5)


async def test_items_queued_behind_an_outage_do_not_each_wait_for_it():
    attempts = []

    async def time_out(items):
        attempts.append(items)
        raise UnavailableError("no answer")

    batcher = Batcher(time_out, max_size=2, concurrency=1)
    results = await asyncio.gather(*map(batcher.submit, range(10)), return_exceptions=True)
    assert {type(result) for result in results} == {UnavailableError}
    assert attempts == [[0, 1]]
