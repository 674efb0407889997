"""Measures whether memory grows over many turns and model swaps: `python -m benchmarks.soak`."""

import asyncio
import os
import random
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import click
import uvloop

from benchmarks.reliability.callers import TIMEOUT
from benchmarks.reliability.models import ModelLink, models_option, train_tiny_models
from benchmarks.reliability.scripts import make_script
from harness.servers import Redis, Server
from nlu_client import AsyncClient

MOST_GROWTH = 0.1
CLIENTS = 25
# Each model is loaded under traffic twice before its memory counts as warm.
WARM_UP_SWAPS = 4
# Short, so that conversations expire within the run as fast as they are made.
TTL_SECONDS = 30
LONGEST_SHORT_CONVERSATION = 50
# The rest are deleted. What waits to expire takes memory in step with the machine's speed, which is not growth.
SHARE_LEFT_TO_EXPIRE = 0.02


class Sample(NamedTuple):
    """The model that is being served, and megabytes by what holds them."""

    model_version: str
    megabytes: dict[str, float]


async def talk(client: AsyncClient, seed: int, endless: bool) -> AsyncIterator[None]:
    """Say a turn at each step: all in one conversation, or in one short conversation after another."""
    chance = random.Random(seed)
    script = cycle(make_script(200, chance))
    while True:
        conversation = client.conversation()
        length = None if endless else chance.randint(1, LONGEST_SHORT_CONVERSATION)
        for number, said in enumerate(islice(script, length), start=1):
            prediction = await conversation.say(*said)
            if prediction.turn_number != number:
                raise click.ClickException(f"turn {number} was stored as turn {prediction.turn_number}")
            yield
        if chance.random() > SHARE_LEFT_TO_EXPIRE:
            await conversation.delete()


async def soak(scratch: Path, models: Sequence[Path], turns: int, callers: int, swaps: int) -> AsyncIterator[Sample]:
    """Swap the model while the callers talk, and sample after each swap's share of the turns."""

    async def take_turns(each: int) -> None:
        # In step, or the callers who finish first would idle until their conversations expired.
        for _ in range(each):
            await asyncio.gather(*map(anext, talks))

    link, each = ModelLink(scratch, models), turns // swaps // callers
    async with AsyncExitStack() as stack:
        redis = stack.enter_context(Redis())
        server = stack.enter_context(Server(link.path, redis=redis.url, conversation_ttl=TTL_SECONDS))
        clients = [
            await stack.enter_async_context(AsyncClient(server.address, timeout=TIMEOUT, remembered_conversations=100))
            for _ in range(CLIENTS)
        ]
        talks = [talk(clients[seed % CLIENTS], seed, endless=seed % 2 == 0) for seed in range(callers)]
        processes = {"server": server.process.pid, "Redis": redis.process.pid, "clients": os.getpid()}
        for _ in range(swaps):
            version, _ = await asyncio.gather(asyncio.to_thread(link.swap, server), take_turns(each // 2))
            # Or the sample could come in the moment when the server holds both models.
            await take_turns(each - each // 2)
            expire_deletions(redis)
            yield Sample(version, {name: own_megabytes(pid) for name, pid in processes.items()})


def expire_deletions(redis: Redis) -> None:
    """Their records last 25 hours, which a soak does not. The newest stay, or the server would put them all back."""
    lifetimes = {key: redis.client.ttl(key) for key in redis.client.scan_iter("*:deletion", count=1000)}
    newest = max(lifetimes.values(), default=0)
    for key, seconds in lifetimes.items():
        if seconds < newest - 2:
            redis.client.delete(key)


def own_megabytes(pid: int) -> float:
    """A process's anonymous memory. Its resident size would hide a leak whenever Linux drops its libraries' pages."""
    sizes = re.findall(r"^(?:RssAnon|VmSwap):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return sum(map(int, sizes)) * 1024 / 1e6


def growth(samples: Sequence[Sample], name: str) -> float:
    """The most by which any sample after warm-up exceeds the warm-up's last with the same model, as a share."""
    warm = {sample.model_version: sample.megabytes[name] for sample in samples[:WARM_UP_SWAPS]}
    return max(sample.megabytes[name] / warm[sample.model_version] for sample in samples[WARM_UP_SWAPS:]) - 1


async def _show(samples: AsyncIterator[Sample]) -> list[Sample]:
    shown: list[Sample] = []
    async for sample in samples:
        shown.append(sample)
        stage = "" if len(shown) > WARM_UP_SWAPS else " (warm-up)"
        sizes = ", ".join(f"{name} {size:.1f} MB" for name, size in sample.megabytes.items())
        click.echo(f"swap {len(shown):2}, model {sample.model_version}: {sizes}{stage}")
    return shown


@click.command(help=__doc__, context_settings={"show_default": True})
@models_option
@click.option("--turns", type=click.IntRange(1), default=1_000_000)
@click.option("--callers", type=click.IntRange(1), default=500, help="Conversations that go on at once.")
@click.option("--swaps", type=click.IntRange(WARM_UP_SWAPS + 1), default=20)
def main(models: Sequence[Path] | None, turns: int, callers: int, swaps: int) -> None:
    if turns % (callers * swaps):
        raise click.UsageError("--turns must be a multiple of --callers times --swaps")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        samples = uvloop.run(_show(soak(scratch, models or train_tiny_models(scratch), turns, callers, swaps)))
    growths = {name: growth(samples, name) for name in samples[0].megabytes}
    for name, share in growths.items():
        click.echo(f"{name}: {share:+.1%} at most after warm-up, over {turns:,} turns and {swaps} swaps")
    sys.exit(max(growths.values()) >= MOST_GROWTH)


if __name__ == "__main__":
    main()
