import shutil

import pytest

from harness.tiny_models import EXAMPLE
from tests.deploy.cluster import Cluster
from tests.deploy.containers import Host
from tests.deploy.images import build
from tests.deploy.programs import DEPLOY
from tests.deploy.site import Site


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """Here one wait may cover the start of Triton and all its models."""
    monkeypatch.setattr("harness.servers.PATIENCE", 300)


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    # From PyPI, like every other package that the tests install.
    yield {
        f"dialog-nlu-{target}": build(target, folder / target, TORCH_INDEX="https://pypi.org/simple")
        for target in ("server", "trainer")
    }
    shutil.rmtree(folder)


@pytest.fixture
def host(tmp_path, images, tiny_model, tiny_encoder):
    """Its models folder holds the model `v1`, and what it takes to train another quickly."""
    host = Host(tmp_path, images)
    shutil.copytree(tiny_model, host.models / "v1")
    shutil.copytree(tiny_encoder, host.models / "encoder")
    rows = (EXAMPLE / "train.csv").read_text().splitlines(keepends=True)
    (host.models / "my data.csv").write_text("".join(rows[:21]))
    return host


@pytest.fixture
def cluster(tmp_path_factory, certificates):
    with Cluster(tmp_path_factory.mktemp("cluster"), certificates) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture(params=["cpu", "gpu"])
def site(request, tmp_path):
    return Site(shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes") / "site", request.param)
