"""Runs the programs that `make test-slow` installs."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from harness.servers import PATIENCE, Process

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PATH = os.pathsep.join([str(ROOT / ".tools/deploy/bin"), str(Path(sys.executable).parent), os.environ["PATH"]])


def run(*command, env=None, check=True, **options):
    environment = os.environ | {"PATH": PATH} | (env or {})
    result = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, **options)
    assert not (check and result.returncode), f"{command} failed:\n{result.stdout}{result.stderr}"
    return result


class Program(Process):
    """Runs in the background for the length of a `with` block, with no variables but PATH and `env`."""

    def __init__(self, *command, env=None, cwd=None):
        # Through `env`, which finds the program on the PATH that it is given.
        variables = [f"{name}={value}" for name, value in ({"PATH": PATH} | (env or {})).items()]
        self._command = ["env", "--ignore-environment", f"--chdir={cwd or '.'}", *variables, *command]

    def start(self):
        self._spawn(self._command)

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        # Gently first, so that Triton ends its children and frees their shared memory.
        with suppress(subprocess.TimeoutExpired):
            self.stop()
        super().kill()

    def wait_until(self, condition, what):
        return self._wait_until(condition, what)
