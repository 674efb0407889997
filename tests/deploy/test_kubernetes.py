"""The steps of docs/deploy.md, against real controllers, with the pods as local processes."""

import pytest

from harness.servers import wait_until
from nlu_server.model.manifest import Manifest
from tests.deploy.caller import REDIS_PASSWORD, TOKEN, Caller
from tests.deploy.kubelet import Kubelet
from tests.deploy.programs import DEPLOY, run

pytestmark = pytest.mark.slow


def test_a_model_folder_becomes_a_service_that_is_upgraded_and_rolled_back_without_losing_a_turn(cluster, site, host):
    def job(*arguments, check=True):
        return run(DEPLOY / "kubernetes" / "job", *arguments, env=cluster.env, check=check)

    def version(model):
        return Manifest.read(host.models / model).model_version

    def export(model, *options):
        if site.overlay == "gpu":
            job("export", model, *options)

    def apply(model):
        site.write(model)
        cluster.kubectl("apply", "--kustomize", site.folder)

    def await_rollout():
        cluster.kubectl("rollout", "status", "deployment/server", "--timeout=5m")

    def servers():
        return [pod.address("grpc") for pod in kubelet.pods("server") if pod.ready]

    with Kubelet(cluster, host) as kubelet:
        cluster.kubectl("apply", "--kustomize", site.folder, "--selector=app.kubernetes.io/component=models")
        secrets = f"--from-literal=token={TOKEN}", f"--from-literal=redis-password={REDIS_PASSWORD}"
        cluster.kubectl("create", "secret", "generic", "nlu", *secrets)
        export("v1")
        if site.overlay == "gpu":
            # As if a copy had been cut short. Triton must start, turn ready and load later models all the same.
            (host.models / "triton_repo" / "broken" / "1").mkdir(parents=True)
        apply("v1")
        await_rollout()
        wait_until(lambda: len(servers()) == 2, "the autoscaler's second replica")
        cluster.kubectl("wait", "--for=jsonpath={.status.disruptionsAllowed}=1", "poddisruptionbudgets", "--all")

        with Caller(servers) as caller:
            caller.expect(version("v1"))
            failed = job("train", 'no "such" file', "--out", "v2", check=False)
            assert failed.returncode == 1 and "failed" in failed.stderr
            job("train", "my data.csv", "--encoder", "encoder", "--out", "v2")

            apply("v2")
            if site.overlay == "gpu":
                # Out of order: Triton lacks the model, so the rollout must wait and the old servers go on.
                waiting = wait_until(lambda: [pod for pod in kubelet.pods("server") if pod.started and not pod.ready])
                wait_until(lambda: "nlu-cli export" in waiting[0].container.output)
                caller.expect(version("v1"))
                assert len(servers()) == 2 and caller.versions == [version("v1")]
            export("v2")
            await_rollout()
            caller.expect(version("v2"))

            export("v2", "--prune")
            old = Manifest.read(host.models / "v1").network_version
            assert not list(host.models.glob(f"triton_repo/*{old}*"))
            if site.overlay == "gpu":
                (triton,) = kubelet.pods("triton")
                wait_until(lambda: f"successfully unloaded 'nlu_{old}_bert'" in triton.container.output)
            caller.expect(version("v2"))

            export("v1")
            apply("v1")
            await_rollout()
            caller.expect(version("v1"))
