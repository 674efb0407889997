"""Stands in for a node: runs the cluster's pods as local processes, probes them, and reports their state."""

import base64
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.error import HTTPError

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness.servers import LOOPBACK, PATIENCE, free_port
from tests.deploy.containers import Container

_PAUSE = 0.5


class Kubelet(ExitStack):
    """It restarts nothing. A pod that a real one would restart or kill fails the test, on leaving the block."""

    def __init__(self, cluster, host):
        super().__init__()
        self._cluster, self._host = cluster, host
        self._pods, self._lives, self._taken = {}, [], set()
        self._threads = ThreadPoolExecutor(32)
        self._closing = threading.Event()

    def __enter__(self):
        self.callback(self._close, self._threads.submit(self._watch))
        return self

    def pods(self, name):
        """The pods of that name that have not been deleted."""
        return [pod for pod in list(self._pods.values()) if pod.name == name and not pod.deleted.is_set()]

    def _watch(self):
        while not self._closing.wait(_PAUSE):
            listed = {pod["metadata"]["name"]: pod for pod in self._cluster.call("pods")["items"]}
            for name in listed.keys() - self._pods.keys():
                self._pods[name] = pod = Pod(self._cluster, listed[name], self._container(listed[name]))
                self._lives.append(self._threads.submit(pod.live))
            for name in self._pods.keys() - listed.keys():
                self._pods[name].deleted.set()

    def _close(self, watching):
        self._closing.set()
        watching.exception()
        for pod in self._pods.values():
            pod.deleted.set()
        self._threads.shutdown()
        for future in (watching, *self._lives):
            future.result()

    def _container(self, pod):
        (spec,) = pod["spec"]["containers"]
        assert "command" not in spec, "teach this file to replace an image's entry point"
        env = self._environment(pod, spec)
        args = [re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], word) for word in spec.get("args", [])]
        volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", [])}
        mounts = {mount["mountPath"]: self._volume(volumes[mount["name"]]) for mount in spec.get("volumeMounts", [])}
        return Container(self._host, spec["image"], args, env, self._ports(pod, spec), mounts)

    def _environment(self, pod, spec):
        env = {}
        for source in spec.get("envFrom", []):
            env |= self._cluster.call(f"configmaps/{source['configMapRef']['name']}")["data"]
        for variable in spec.get("env", []):
            match variable:
                case {"value": value}:
                    env[variable["name"]] = value
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    secret = self._cluster.call(f"secrets/{name}")["data"][key]
                    env[variable["name"]] = base64.b64decode(secret).decode()
                case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                    group, key = re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path).groups()
                    env[variable["name"]] = pod["metadata"][group][key]
                case _:
                    assert variable["valueFrom"]["resourceFieldRef"]["resource"] == "limits.cpu"
                    env[variable["name"]] = "1"
        return env

    def _volume(self, volume):
        if "emptyDir" in volume:
            return self._host.folder
        if source := volume.get("configMap"):
            (folder := self._host.folder / source["name"]).mkdir(exist_ok=True)
            for name, text in self._cluster.call(f"configmaps/{source['name']}")["data"].items():
                (folder / name).write_text(text)
            return folder
        self._cluster.call(f"persistentvolumeclaims/{volume['persistentVolumeClaim']['claimName']}")
        return self._host.models

    def _ports(self, pod, spec):
        """A Service leads to the first pod that it selects."""
        named = {port["name"]: port["containerPort"] for port in spec.get("ports", [])}
        ports = {number: free_port() for number in named.values()}
        for service in self._cluster.call("services")["items"]:
            for port in service["spec"]["ports"]:
                local = self._host.service_port(service["metadata"]["name"], port["port"])
                if (
                    service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
                    and local not in self._taken
                ):
                    self._taken.add(local)
                    ports[named[port["targetPort"]]] = local
        return ports


class Pod:
    def __init__(self, cluster, manifest, container):
        self._cluster, self._manifest, self.container = cluster, manifest, container
        (self._spec,) = manifest["spec"]["containers"]
        self.name = manifest["metadata"]["labels"]["app.kubernetes.io/name"]
        self.started = self.ready = False
        self.deleted = threading.Event()

    def live(self):
        with self.container:
            if self._manifest["spec"]["restartPolicy"] == "Never":
                self._finish()
            else:
                self._serve()
                self._stop()

    def address(self, port):
        number = {port["name"]: port["containerPort"] for port in self._spec["ports"]}.get(port, port)
        return f"{LOOPBACK}:{self.container.ports[number]}"

    def _finish(self):
        while (status := self.container.process.poll()) is None:
            if self.deleted.wait(_PAUSE):
                return
        print(self.container.output)
        ended = {"name": self._spec["name"], "state": {"terminated": {"exitCode": status}}}
        self._report({"phase": "Failed" if status else "Succeeded", "containerStatuses": [ended]})

    def _serve(self):
        while not self.deleted.wait(_PAUSE):
            assert self.container.process.poll() is None, f"{self.name} ended:\n{self.container.output}"
            self.started = self.started or self._passes(self._spec.get("startupProbe") or self._spec["readinessProbe"])
            if self.started:
                assert self._passes(self._spec["livenessProbe"]), f"{self.name} is not alive:\n{self.container.output}"
                if (ready := self._passes(self._spec["readinessProbe"])) != self.ready:
                    self.ready = ready
                    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
                    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
                    self._report({"phase": "Running", "conditions": [condition]})

    def _stop(self):
        if hook := self._spec.get("lifecycle"):
            time.sleep(hook["preStop"]["sleep"]["seconds"])
        assert self.container.stop() == 0 or not self.started, self.container.output

    def _passes(self, probe):
        if "exec" in probe:
            return self.container.succeeds(probe["exec"]["command"])
        if target := probe.get("httpGet"):
            url = f"http://{self.address(target['port'])}{target['path']}"
            return self.container.succeeds(["curl", "--fail", url])
        address, request = self.address(probe["grpc"]["port"]), {"service": probe["grpc"]["service"]}
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        with suppress(grpc.RpcError), grpc.insecure_channel(address, options) as channel:
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(**request), PATIENCE)
            return answer.status == health_pb2.HealthCheckResponse.SERVING
        return False

    def _report(self, status):
        try:
            self._cluster.call(f"pods/{self._manifest['metadata']['name']}/status", {"status": status})
        except HTTPError as error:
            if error.code != 404:  # It was deleted a moment ago.
                raise
