"""What is built holds what it should."""

import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.deploy.programs import ROOT, run
from tests.packaging.installation import PYPROJECT, Installation

pytestmark = pytest.mark.slow

PACKAGES = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
VERSION = PYPROJECT["project"]["version"]


def sources(package):
    """The package's files that git does not ignore, as it names them."""
    return set(run("git", "ls-files", "--cached", "--others", "--exclude-standard", package, cwd=ROOT).stdout.split())


def test_the_wheel_holds_the_packages_with_their_type_markers_and_the_licence(dist):
    names = set(zipfile.ZipFile(next(dist.glob("*.whl"))).namelist())
    code = {name for name in names if ".dist-info/" not in name}
    assert code == {str(Path(file).relative_to(Path(each).parent)) for each in PACKAGES for file in sources(each)}
    assert {f"{Path(package).name}/py.typed" for package in PACKAGES} | {"nlu_trainer/presets/fast.toml"} <= code
    assert f"dialog_nlu-{VERSION}.dist-info/licenses/LICENSE" in names


def test_the_sdist_holds_the_packages_and_the_api_and_little_else(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        names = {name.split("/", 1)[1] for name in archive.getnames()}
    others = {"CHANGELOG.md", "LICENSE", "README.md", "constraints.txt", "protos/nlu/v1/nlu.proto", "pyproject.toml"}
    assert names - {"PKG-INFO", ".gitignore"} == others.union(*map(sources, PACKAGES))


def test_it_installs_from_a_git_url(tmp_path):
    # Older pips refuse a git URL that names no host.
    with Installation(tmp_path, "--no-deps", f"dialog-nlu @ git+file://localhost{ROOT}") as installed:
        assert installed.version("dialog-nlu") == VERSION
