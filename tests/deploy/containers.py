"""Runs a container's command as a local process, with its paths, ports and peers moved to a folder and to loopback."""

import re
import shlex

from harness.servers import LOOPBACK, free_port
from harness.triton import HOME, install_backends
from tests.deploy.images import PREFIX, Image
from tests.deploy.programs import PATH, Program, run


class Host:
    """What the containers of one deployment share."""

    def __init__(self, folder, images):
        self.folder, self.images = folder, images
        self.models = folder / "models"
        self.models.mkdir()
        # Local ports, by the addresses that containers use, such as "redis:6379".
        self.services = {}
        self.triton_env = {"ALLOW_CPU": "true"}

    def service_port(self, name, port):
        return self.services.setdefault(f"{name}:{port}", free_port())


class Container(Program):
    """`ports` and `mounts` give the local stand-in of each port and folder that the container declares."""

    def __init__(self, host, image_name, args, env, ports, mounts):
        image = host.images.get(image_name.split(":")[0].split("/")[-1], Image())
        self.ports = ports
        self._swaps = {name: f"{LOOPBACK}:{port}" for name, port in host.services.items()}
        self._swaps |= {"0.0.0.0": LOOPBACK, PREFIX: image.prefix, "$PATH": PATH, **ports, **mounts}

        command = [self._local(word) for word in (*image.entrypoint, *(args or image.cmd))]
        self._env = {name: self._local(value) for name, value in (image.env | env).items()}
        if "/tmp" not in mounts:
            self._env["HOME"] = "/dev/null"  # As unwritable as a read-only container's.
        # These two listen on every interface unless they are told otherwise.
        if command[0] == "redis-server":
            command += ["--bind", LOOPBACK]
        elif "/tritonserver:" in image_name:
            self._env |= _install_triton(host.folder / "backends") | host.triton_env
        super().__init__(*command, env={"OMP_NUM_THREADS": 1} | self._env, cwd=self._local(image.workdir))

    def succeeds(self, command):
        """Run a command as if inside the container."""
        return run(*map(self._local, command), env=self._env | {"no_proxy": "*"}, check=False).returncode == 0

    def _local(self, text):
        swaps = {str(old): str(new) for old, new in self._swaps.items()}
        return re.sub(rf"(?<!\w)({'|'.join(map(re.escape, swaps))})(?!\w)", lambda found: swaps[found[0]], text)


def _install_triton(backends):
    """Return an environment in which `tritonserver` is the tests' own, and sees no GPU."""
    env = install_backends(backends)
    command = [HOME / "bin" / "tritonserver", f"--backend-directory={backends}"]
    command += [f"--{listener}-address={LOOPBACK}" for listener in ("http", "grpc", "metrics")]
    command += ["--allow-gpu-metrics=false", "--allow-vertex-ai=false"]
    (backends / "tritonserver").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    (backends / "tritonserver").chmod(0o755)
    return env | {"PATH": f"{backends}:{env['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
