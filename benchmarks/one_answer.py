"""Streams a file's dialogues through a server with Redis, and compares each answer with `nlu-cli label`'s.

    python -m benchmarks.one_answer MODEL FILE

It does so with the model in the server's process, and then in a real Triton. It needs `make tools`.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from harness.servers import CLI, Redis, Server
from harness.triton import Triton
from nlu_client import AsyncClient, Prediction
from nlu_data.readers.records import Row
from nlu_data.readers.rows import read_rows
from nlu_server.model.manifest import Manifest

TOLERANCE = 0.001
CONVERSATIONS_AT_ONCE = 32


class Comparison(NamedTuple):
    turns: int
    other_intents: int
    largest_gap: float

    @property
    def agrees(self) -> bool:
        return self.turns > 0 and not self.other_intents and self.largest_gap <= TOLERANCE


async def stream(address: str, rows: list[Row]) -> dict[int, Prediction]:
    """Each conversation goes turn by turn, in a shuffled order among others, so that its batch-mates are by chance."""
    conversations: defaultdict[str | int, list[int]] = defaultdict(list)
    for position, row in enumerate(rows):
        conversations[row.conversation_id or position].append(position)
    waiting = random.Random(0).sample(list(conversations.values()), len(conversations))
    answers: dict[int, Prediction] = {}

    async def talk(client: AsyncClient) -> None:
        while waiting:
            conversation = client.conversation()
            for position in waiting.pop():
                answers[position] = await conversation.say(rows[position].speaker, rows[position].text)

    async with AsyncClient(address, timeout=60) as client:
        await asyncio.gather(*(talk(client) for _ in range(CONVERSATIONS_AT_ONCE)))
    return answers


def compare(model: Path, file: Path, triton: str | None) -> Comparison:
    command = [CLI, "label", file, "--model", model]
    # Confidences agree at equal precision, and Triton never runs int8.
    if triton and Manifest.read(model).bert_precision == "int8":
        command += ["--triton", triton]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    labelled = [json.loads(line) for line in output.splitlines()]
    with Redis() as redis, Server(model, redis=redis.url, triton=triton) as server:
        streamed = asyncio.run(stream(server.address, list(read_rows(file))))
    pairs = [(row, streamed[position]) for position, row in enumerate(labelled)]
    return Comparison(
        len(pairs),
        sum(row["predicted_intent"] != prediction.intent for row, prediction in pairs),
        max(abs(row["confidence"] - prediction.confidence) for row, prediction in pairs),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    options = parser.parse_args()

    results = {"in-process": compare(options.model, options.file, None)}
    with tempfile.TemporaryDirectory() as scratch:
        repository = Path(scratch, "repository")
        subprocess.run([CLI, "export", options.model, "--triton-repo", repository], stdout=sys.stderr, check=True)
        with Triton(repository, Path(scratch)) as triton:
            results["Triton"] = compare(options.model, options.file, triton.address)
    for name, (turns, other_intents, gap) in results.items():
        print(f"{name}: {turns:,} turns, {other_intents} with another intent, confidence within {gap:.0e}")
    return 0 if all(result.agrees for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
