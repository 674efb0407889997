"""The hardware and the software versions that a run was timed on."""

import os
import platform
import re
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.bench import Bench, Measured
from benchmarks.speed.costs import run
from nlu_data.cores import usable_cores

_VECTOR_FLAGS = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "amx_int8", "asimddp")


def section(bench: Bench) -> Measured:
    about = Path("/proc/cpuinfo").read_text()
    names = re.findall(r"model name\s*: (.*)", about)
    yield (
        "machine",
        {
            "processor": names[0] if names else platform.machine(),
            "flags": [flag for flag in _VECTOR_FLAGS if flag in about.split()],
            "cores": usable_cores(),
            "gigabytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30,
            "busy": _busy_share(),
            "versions": {
                "Python": platform.python_version(),
                "ONNX Runtime": version("onnxruntime"),
                "grpcio": version("grpcio"),
                "Redis": re.findall(r"v=(\S+)", run(["redis-server", "--version"])[1])[0],
            },
        },
    )


def _busy_share() -> float:
    """Of all cores, over a second in which this process does nothing."""

    def idle() -> float:
        return float(Path("/proc/uptime").read_text().split()[1])

    before = idle()
    time.sleep(1)
    return max(0.0, 1 - (idle() - before) / (os.cpu_count() or 1))
