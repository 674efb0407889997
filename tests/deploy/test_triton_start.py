"""Triton's container as Compose and Kubernetes define it, with no GPU, no repository or a failing model."""

import json
import shutil

import pytest

from harness.servers import free_port
from nlu_server.backends.triton import triton_model_name
from nlu_server.model.graphs import CONTEXT_GRAPH
from nlu_server.model.manifest import Manifest
from nlu_trainer.export.triton import export
from tests.deploy.containers import Container, Host
from tests.deploy.programs import DEPLOY, run
from tests.deploy.site import Site
from tests.deploy.test_compose import configure, container

pytestmark = pytest.mark.slow


@pytest.fixture
def host(tmp_path):
    """Triton needs none of the project's images."""
    return Host(tmp_path, {})


@pytest.fixture(params=["compose", "kubernetes"])
def make_triton(request, host):
    if request.param == "compose":
        service = json.loads(configure("gpu", MODELS=str(host.models)).stdout)["services"]["triton"]
        return lambda: container(host, "triton", service)

    objects = Site(shutil.copytree(DEPLOY / "kubernetes", host.folder / "kubernetes") / "site", "gpu").render()
    pod = objects["Deployment", "triton"]["spec"]["template"]["spec"]
    (spec,) = pod["containers"]
    (scripts,) = (volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume)
    for name, text in objects["ConfigMap", scripts]["data"].items():
        (host.folder / name).write_text(text)
    folders = {"models": host.models, "scripts": host.folder}
    mounts = {mount["mountPath"]: folders[mount["name"]] for mount in spec["volumeMounts"]}
    env = {variable["name"]: variable["value"] for variable in spec["env"]}
    ports = {port["containerPort"]: free_port() for port in spec["ports"]}
    return lambda: Container(host, spec["image"], spec["args"], env, ports, mounts)


def test_with_no_gpu_triton_ends_and_says_why(host, make_triton):
    host.triton_env = {}
    (host.models / "triton_repo").mkdir()
    with make_triton() as triton:
        assert triton.process.wait(300) == 1
        assert "Triton found no GPU" in triton.output.splitlines()[-1]


def test_triton_loads_a_repository_that_appears_after_its_start_and_ends_when_its_models_fail_every_call(
    host, make_triton, other_model
):
    fault = host.folder / "fault"
    host.triton_env["STAND_IN_FAULT"] = str(fault)
    name = triton_model_name(Manifest.read(other_model), CONTEXT_GRAPH)
    with make_triton() as stopped:
        stopped.wait_until(lambda: "triton_repo" in stopped.output, "the repository to be missed")
        assert stopped.stop() == 0
    with make_triton() as triton:
        triton.wait_until(lambda: "triton_repo" in triton.output, "the repository to be missed")
        export(other_model, host.models / "triton_repo")
        probe = ["curl", "--fail", f"http://127.0.0.1:8000/v2/models/{name}/ready"]
        triton.wait_until(lambda: triton.succeeds(probe), "the model to load")

        def probes():
            statistics = run("curl", "--noproxy", "*", f"http://127.0.0.1:{triton.ports[8000]}/v2/models/stats").stdout
            return max(model["inference_stats"]["success"]["count"] for model in json.loads(statistics)["model_stats"])

        triton.wait_until(probes, "a working model to answer the script's probe")
        fault.touch()
        triton.process.wait(300)
        assert "fails every call" in triton.output
