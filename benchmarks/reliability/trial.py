"""Has callers say their scripts while faults are injected, and notes all that happens."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.reliability.audit import Findings, Record, audit
from benchmarks.reliability.callers import Caller, PlainCaller
from benchmarks.reliability.deployment import Deployment, Route
from benchmarks.reliability.injection import NEED_TRITON, Fault
from benchmarks.reliability.pace import Pace
from benchmarks.reliability.scripts import make_script
from nlu_client import ClientError
from nlu_server.pipeline import Pipeline
from nlu_server.stores import KEPT_TURNS

# So that the store is read at least twice while it keeps a turn.
_READ_EVERY = KEPT_TURNS // 2
_INTERIM_EVERY = 10
# The rest are spare, for faults that take more than their share of turns to land.
_SHARE_UNDER_FAULTS = 0.9


class Plan(NamedTuple):
    """The seed fixes the scripts, and the faults' order and victims. Their exact timing is the machine's."""

    conversations: int
    length: int
    faults: Mapping[Fault, int]
    seed: int


class Outcome(NamedTuple):
    # For each kind of fault, the turns in flight that each one could harm.
    in_flight: Mapping[Fault, list[int]]
    repairs: Counter[str]
    errors: Counter[str]
    findings: Findings


async def run_trial(scratch: Path, models: Sequence[Path], plan: Plan, connect: Callable[[str], Caller]) -> Outcome:
    chance = random.Random(plan.seed)
    records = [Record(make_script(plan.length, chance)) for _ in range(plan.conversations)]
    with ExitStack() as processes:
        deployment = Deployment(processes, scratch, models, with_triton=any(map(plan.faults.get, NEED_TRITON)))
        async with AsyncExitStack() as clients, asyncio.TaskGroup() as tasks:
            pace = Pace()
            for number, route in enumerate(deployment.routes):
                caller, reader = connect(route.proxy.address), PlainCaller(route.proxy.address)
                clients.push_async_callback(caller.close)
                clients.push_async_callback(reader.close)
                for serial in range(number, len(records), len(deployment.routes)):
                    tasks.create_task(_converse(f"call-{serial}", records[serial], route, caller, reader, pace))
            in_flight = await asyncio.to_thread(_disturb, deployment, plan, chance, pace)
        for server in deployment.servers:
            deployment.count_repairs(server)
    pipelines = {version: Pipeline.load(folder) for version, folder in deployment.link.folders.items()}
    errors = Counter(error for record in records for _, error in record.failures)
    return Outcome(in_flight, deployment.repairs, errors, audit(records, pipelines))


async def _converse(name: str, record: Record, route: Route, caller: Caller, reader: PlainCaller, pace: Pace) -> None:
    read_up_to = 0
    for position, said in enumerate(record.script):
        is_last = position == len(record.script) - 1
        await pace.admit(position, is_last)
        route.in_flight += 1
        # An interim turn with the whole text must get the committed turn's intent, and must not be stored.
        for interim in (True, False) if position % _INTERIM_EVERY == 1 else (False,):
            try:
                if answer := await caller.say(name, said, interim):
                    record.answers.append((position, answer))
                else:
                    record.failures.append((position, "an interim turn was superseded, though nothing overtook it"))
            except ClientError as error:
                record.failures.append((position, repr(error)))
        route.in_flight -= 1
        pace.answered += 1
        if is_last or position - read_up_to >= _READ_EVERY:
            with suppress(ClientError):
                record.readings.append(await reader.read(name))
                # If Redis has just lost this turn, the next one restores it, and the store is read again then.
                if said in record.readings[-1]:
                    read_up_to = position


def _disturb(deployment: Deployment, plan: Plan, chance: random.Random, pace: Pace) -> dict[Fault, list[int]]:
    faults = [fault for fault, times in plan.faults.items() for _ in range(times)]
    chance.shuffle(faults)
    available = plan.conversations * (plan.length - 1)
    share = int(available * _SHARE_UNDER_FAULTS / max(1, len(faults)))
    in_flight: dict[Fault, list[int]] = defaultdict(list)

    def on_effect(fault: Fault, next_due: int, routes: Sequence[Route]) -> None:
        in_flight[fault].append(sum(route.in_flight for route in routes))
        pace.hold_at(next_due)

    for number, fault in enumerate(faults):
        deployment.balance()
        pace.release(up_to=(number + 1) * share // plan.conversations)
        # Some turns are still recovering from the last fault when the next comes.
        due = max(number * share, pace.answered) + chance.randint(share // 4, share // 2)
        pace.wait_for(min(due, (number + 1) * share))
        # The callers of a faster server have been waiting for the others, and go on just before the fault.
        pace.release(up_to=(number + 2) * share // plan.conversations)
        pace.wait_for(min(pace.answered + 1, available))
        fault(deployment, chance, partial(on_effect, fault, (number + 1) * share))
    pace.finish()
    return in_flight
