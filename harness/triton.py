"""A real `tritonserver` on loopback, from the wheel that `make tools` installs."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from harness.servers import PATIENCE, ROOT, free_port, wait_for_stop, wait_until

WHEEL = ROOT / ".tools" / "triton"
HOME = WHEEL / "pytriton" / "tritonserver"


def install_backends(folder):
    """Make a backend directory in which `pytorch` is the stand-in. Returns the environment that Triton needs."""
    python = folder / "python"
    shutil.copytree(HOME / "backends" / "python", python, dirs_exist_ok=True)
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    shutil.copy(HOME / "python_backend_stubs" / version / "triton_python_backend_stub", python)
    (folder / "pytorch").mkdir(exist_ok=True)
    shutil.copy(ROOT / "tests" / "triton" / "libtorch_stand_in.py", folder / "pytorch" / "model.py")
    return {
        # The stub finds its packages through the first Python on PATH.
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{sysconfig.get_config_var('LIBDIR')}{os.pathsep}{WHEEL / 'nvidia_pytriton.libs'}",
    }


class Triton:
    """Serves `repository`, and polls it for new models."""

    def __init__(self, repository, scratch):
        self.repository = repository
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = scratch / "triton.log"
        self._backends = scratch / "backends"
        self._fault = scratch / "fault"
        self._environment = os.environ | install_backends(self._backends) | {"STAND_IN_FAULT": str(self._fault)}
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [
            HOME / "bin" / "tritonserver",
            f"--model-repository={self.repository}",
            f"--backend-directory={self._backends}",
            f"--backend-config=python,shm-region-prefix-name=nlu_test_{self.port}_",
            "--disable-auto-complete-config",
            "--model-control-mode=poll",
            "--repository-poll-secs=1",
            "--allow-http=false",
            "--allow-metrics=false",
            "--allow-vertex-ai=false",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={self.port}",
        ]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, env=self._environment, stdout=log, stderr=subprocess.STDOUT, start_new_session=True
            )
        try:
            self.wait_until(lambda client: client.is_server_ready(client_timeout=2))
        except BaseException:
            self.kill()
            raise

    def wait_until(self, condition):
        """Wait until `condition(client)` holds."""

        def holds():
            assert self._process.poll() is None, f"Triton ended:\n{self.log.read_text()[-4000:]}"
            with suppress(InferenceServerException), triton.InferenceServerClient(self.address) as client:
                return condition(client)

        # Each graph that it loads is a process that imports torch.
        wait_until(holds, "Triton", patience=4 * PATIENCE)

    @contextmanager
    def frozen(self):
        """It keeps its connections and answers nothing."""
        self._signal(signal.SIGSTOP)
        try:
            wait_for_stop(self._process)
            yield
        finally:
            self._signal(signal.SIGCONT)

    @contextmanager
    def failing(self):
        """Its models stay loaded and ready, and fail every call with an error that quotes the inputs."""
        self._fault.touch()
        try:
            yield
        finally:
            self._fault.unlink()

    def kill(self):
        if self._process.poll() is None:
            self._signal(signal.SIGKILL)
            self._process.wait()
        for region in Path("/dev/shm").glob(f"nlu_test_{self.port}_*"):
            region.unlink(missing_ok=True)

    def _signal(self, number):
        """Signal Triton and the processes that run its models."""
        os.killpg(self._process.pid, number)
