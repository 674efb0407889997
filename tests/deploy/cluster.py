"""A real Kubernetes control plane on loopback: etcd, the API server and the controllers. It has no nodes."""

import json
import secrets
import ssl
import urllib.request
from contextlib import ExitStack

from harness.servers import LOOPBACK, PATIENCE, free_port
from tests.deploy.programs import Program, run

NAMESPACE = "nlu"


class Cluster(ExitStack):
    def __init__(self, folder, certificates):
        super().__init__()
        self._folder, self._tls = folder, certificates
        self._token, self._port = secrets.token_hex(), free_port()
        self._url = f"https://{LOOPBACK}:{self._port}"
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificates.ca))
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
        self.env = {"KUBECONFIG": str(folder / "kubeconfig"), "KUBECACHEDIR": str(folder / "cache")}

    def start(self):
        self.kubectl("config", "set-cluster", "test", f"--server={self._url}", "--certificate-authority", self._tls.ca)
        self.kubectl("config", "set-credentials", "test", f"--token={self._token}")
        self.kubectl("config", "set-context", "test", "--cluster=test", "--user=test", f"--namespace={NAMESPACE}")
        self.kubectl("config", "use-context", "test")
        api = self._start_api_server(self._start_etcd())
        api.wait_until(lambda: not self.kubectl("get", "--raw=/readyz", check=False).returncode, "the API server")
        self._run(
            "kube-controller-manager",
            f"--kubeconfig={self.env['KUBECONFIG']}",
            "--controllers=deployment,replicaset,job,horizontalpodautoscaling,disruption",
            "--horizontal-pod-autoscaler-sync-period=2s",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def kubectl(self, *arguments, **options):
        return run("kubectl", *arguments, env=self.env, **options)

    def call(self, path, patch=None):
        """Get or patch something in the namespace, without the cost of starting kubectl."""
        request = urllib.request.Request(
            f"{self._url}/api/v1/namespaces/{NAMESPACE}/{path}",
            data=patch and json.dumps(patch).encode(),
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": "application/merge-patch+json"},
            method="PATCH" if patch else "GET",
        )
        with self._opener.open(request, timeout=PATIENCE) as response:
            return json.load(response)

    def _start_etcd(self):
        clients, peers = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
        self._run(
            "etcd",
            f"--data-dir={self._folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        return clients

    def _start_api_server(self, etcd):
        (self._folder / "tokens").write_text(f"{self._token},test,test,system:masters\n")
        return self._run(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={self._tls.server_cert}",
            f"--tls-private-key-file={self._tls.server_key}",
            f"--token-auth-file={self._folder / 'tokens'}",
            f"--service-account-key-file={self._tls.server_key}",
            f"--service-account-signing-key-file={self._tls.server_key}",
            f"--service-account-issuer={self._url}",
            "--disable-admission-plugins=ServiceAccount",
            "--shutdown-watch-termination-grace-period=1s",
        )

    def _run(self, *command):
        return self.enter_context(Program(*command))
