"""Follows deploy/Dockerfile without Docker: a stage is a folder, and its steps run on this machine's Python."""

import json
import shlex
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.deploy.programs import DEPLOY, ROOT, run

PREFIX = "/opt/nlu"


@dataclass(frozen=True)
class Image:
    """`prefix` is the folder that stands for /opt/nlu."""

    prefix: Path | None = None
    steps: tuple = ()
    env: dict = field(default_factory=dict)
    entrypoint: tuple = ()
    cmd: tuple = ()
    workdir: str = "/"
    user: str = "root"


def build(target, folder, **arguments):
    stages = _read_stages()
    image = stages[target]
    ((_, copy),) = image.steps
    source, *paths = copy.removeprefix("--from=").split()
    assert paths == [PREFIX, PREFIX]

    context, work, prefix = _context(folder / "context"), folder / "src", folder / "nlu"
    work.mkdir()
    env = {}
    for instruction, text in stages[source].steps:
        if instruction == "ARG":
            name, _, default = text.partition("=")
            env[name] = arguments.get(name, default)
        elif instruction == "COPY":
            run("cp", "-r", *text.split()[:-1], work, cwd=context)
        else:
            run("sh", "-c", text.replace(PREFIX, str(prefix)), env=env, cwd=work)
    # Nothing in the image may lean on the sources.
    shutil.rmtree(work)
    return replace(image, prefix=prefix)


def _read_stages():
    stages = {}
    for line in (DEPLOY / "Dockerfile").read_text().splitlines():
        instruction, _, text = line.partition(" ")
        if instruction == "FROM":
            parent, _, name = text.split()
            image = stages.get(parent, Image())
        elif instruction in ("ARG", "COPY", "RUN"):
            image = replace(image, steps=(*image.steps, (instruction, text)))
        elif instruction == "ENV":
            image = replace(image, env=image.env | dict(pair.split("=", 1) for pair in shlex.split(text)))
        elif instruction in ("ENTRYPOINT", "CMD"):
            image = replace(image, **{instruction.lower(): tuple(json.loads(text))})
        elif instruction in ("WORKDIR", "USER"):
            image = replace(image, **{instruction.lower(): text})
        else:
            assert instruction in ("", "#", "EXPOSE"), f"teach this file {instruction}"
            continue
        stages[name] = image
    return stages


def _context(folder):
    """What .dockerignore lets through."""
    folder.mkdir(parents=True)
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    run("cp", "-r", "--parents", *allowed, folder, cwd=ROOT)
    return folder
