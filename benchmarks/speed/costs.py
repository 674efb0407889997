"""The time and memory that a command takes from start to exit, and that running processes have used so far.

It imports only the standard library, since it also runs as a script.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(
    command: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None, stdin: str = ""
) -> tuple[Cost, str]:
    """Return the cost and the standard output, or raise with the end of the standard error."""
    words = list(map(str, command))
    with NamedTemporaryFile("r") as report:
        # Linux counts a parent's memory in its child's peak, so a small process goes between.
        between = [sys.executable, "-IS", __file__, report.name, *words]
        done = subprocess.run(between, input=stdin, capture_output=True, text=True, env=env, cwd=cwd)
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr[-3000:]}")
        return Cost(*json.load(report)), done.stdout


def cpu_seconds(processes: Iterable[int]) -> float:
    """With their descendants."""
    # This is the id that clock_getcpuclockid(3) gives. /proc counts only in ticks of 10 ms.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in _with_descendants(processes))


def resident_megabytes(processes: Iterable[int]) -> float:
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in _with_descendants(processes))
    return sum(int(kilobytes) for status in statuses for kilobytes in re.findall(r"VmRSS:\s*(\d+)", status)) / 1024


def _with_descendants(processes: Iterable[int]) -> list[int]:
    children = defaultdict(list)
    for folder in Path("/proc").iterdir():
        if folder.name.isdigit():
            with suppress(OSError):  # It has just ended.
                children[int((folder / "stat").read_text().rpartition(")")[2].split()[1])].append(int(folder.name))
    family = list(processes)
    for pid in family:
        family += children[pid]
    return family


def _watch(report: str, *command: str) -> int:
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    cost = Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
    Path(report).write_text(json.dumps(cost))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_watch(*sys.argv[1:]))
