"""The memory of batch labelling as a file of interleaved conversations goes by. Prints the figures in docs/data.md.

python -m benchmarks.batch_memory [--rows 10000000] [--conversations 1000000] [--out .jsonl] [--look-ahead]
                                  [--numbers 0]

Every conversation is open from the file's start to its end. The labeller is a stand-in, which leaves a vector of the
usual size on each turn and checks the turns that it is given around it, so a forgotten one stops the run.
"""

import argparse
import csv
import json
import resource
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import MappingProxyType

from nlu_data.labelling.file import label_file
from nlu_data.turns import Label, Refusal, Run, Turn

VECTOR_BYTES = 1536


class StandIn:
    window = 16
    roles = ()
    call_turns = 128
    entity_types: Mapping[str, str] = MappingProxyType({})

    def __init__(self, turns: int, look_ahead: bool) -> None:
        self._turns = turns
        self._reach = self.window - 1 if look_ahead else 0

    def problem(self, turn: Turn) -> str | None:
        return None

    def label_runs(self, runs: Sequence[Run], ranking_size: int) -> list[list[Label | Refusal]]:
        for run in runs:
            number, conversation = run.turns[0].text.split(" ", 1)
            first = max(int(number) - self.window + 1, 0)
            end = min(int(number) + len(run.turns) + self._reach, self._turns)
            given = [*run.history, *run.turns, *run.future]
            if [turn.text for turn in given] != [f"{each} {conversation}" for each in range(first, end)]:
                raise AssertionError(f"the wrong context for {run.turns[0].text!r}")
            for turn in given:
                turn.vector = turn.vector or bytes(VECTOR_BYTES)
        return [[Label("intent", 0.5)] * len(run.turns) for run in runs]


def rows(turns: int, conversations: int) -> Iterator[dict[str, object]]:
    for turn in range(turns):
        for each in range(conversations):
            text = f"{turn} is the number of this turn in call {each}"
            yield {"conversation_id": f"call-{each}", "turn": turn, "speaker": "user", "text": text}


def write_input(folder: Path, turns: int, conversations: int, numbers: int) -> Path:
    path = folder / ("turns.jsonl" if numbers else "turns.csv")
    with path.open("w", newline="") as file:
        if numbers:
            embedding = [round(1 / (1 + each), 6) for each in range(numbers)]
            file.writelines(json.dumps(row | {"embedding": embedding}) + "\n" for row in rows(turns, conversations))
        else:
            file.write("conversation_id,turn,speaker,text\n")
            csv.writer(file).writerows(row.values() for row in rows(turns, conversations))
    return path


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--conversations", type=int, default=1_000_000)
    parser.add_argument("--out", default=".jsonl", help="The output's extension.")
    parser.add_argument("--look-ahead", action="store_true")
    parser.add_argument("--numbers", type=int, default=0, help="Read JSON Lines with a list this long in each row.")
    options = parser.parse_args()
    turns = options.rows // options.conversations
    done = 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        if 10 * done // options.rows > 10 * (done - rows) // options.rows:
            print(f"{done:>12,} rows: peak {peak_megabytes()} MB", flush=True)

    with TemporaryDirectory() as name:
        source = write_input(Path(name), turns, options.conversations, options.numbers)
        out = Path(name, f"labelled{options.out}")
        started = time.process_time()
        labeller = StandIn(turns, options.look_ahead)
        stats = label_file(labeller, source, out, advance=advance, look_ahead=options.look_ahead)
    seconds = time.process_time() - started
    print(f"Written: {stats.rows:,} rows, {stats.errors} errors, peak {peak_megabytes()} MB, {seconds:.0f} CPU seconds")


if __name__ == "__main__":
    main()
