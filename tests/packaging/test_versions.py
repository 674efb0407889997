import re
from importlib.metadata import requires, version

from packaging.requirements import Requirement

from tests.deploy.programs import DEPLOY, ROOT

# A Triton release, and the first torch that may write TorchScript that it cannot load. This is inferred from NVIDIA's
# PyTorch image of the same month, and has not been read from Triton's own.
TOO_NEW = {"26.09": "2.14.0"}


def test_the_train_extra_admits_no_torch_that_is_newer_than_the_triton_images():
    manifests = "".join(path.read_text() for path in DEPLOY.rglob("*.yaml"))
    (release,) = set(re.findall(r"tritonserver:([\d.]+)", manifests))
    (torch,) = (each for each in map(Requirement, requires("dialog-nlu")) if each.name == "torch")
    assert version("torch") in torch.specifier and TOO_NEW[release] not in torch.specifier


def test_the_changelog_has_this_version():
    assert f"\n## {version('dialog-nlu')}\n" in (ROOT / "CHANGELOG.md").read_text()
