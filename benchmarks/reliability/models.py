"""Two models, and swapping one for the other under a running server."""

import signal
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.reliability.scripts import example
from harness.servers import PATIENCE, Server, point, wait_until
from harness.tiny_models import build_encoder, other_recipe, tiny_recipe, train_example
from nlu_client.v1 import nlu_pb2 as pb
from nlu_data.errors import UserError
from nlu_server.model.manifest import Manifest

models_option = click.option(
    "--models",
    nargs=2,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Two model folders to swap between. The default is two tiny ones, trained now.",
)


def train_tiny_models(scratch: Path) -> list[Path]:
    encoder = build_encoder(scratch / "encoder", [turn.text for turns in example() for turn in turns])
    return [
        train_example(scratch / recipe.__name__, example(), recipe(encoder)) for recipe in (tiny_recipe, other_recipe)
    ]


class ModelLink:
    """The symbolic link that servers are started with."""

    def __init__(self, scratch: Path, models: Sequence[Path]) -> None:
        self.path = scratch / "current"
        self.folders = {Manifest.read(folder).model_version: folder.resolve() for folder in models}
        if len(self.folders) < 2:
            raise UserError("the two models are the same")
        point(self.path, models[0].resolve())

    def swap(self, server: Server) -> str:
        """Have the server take the model that it does not hold. Return that model's version once it serves."""
        held = server.stub.GetModelInfo(pb.GetModelInfoRequest(), timeout=PATIENCE).model_version
        version = next(version for version in self.folders if version != held)
        point(self.path, self.folders[version])
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: server.events("model loaded")[-1]["model_version"] == version, "the new model")
        return version
