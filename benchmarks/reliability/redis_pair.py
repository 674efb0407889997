"""A Redis master and its replica under Sentinel and behind one address, and the ways in which they lose turns."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from redis import ResponseError

from harness.proxy import Proxy
from harness.servers import LOOPBACK, Redis, wait_until
from harness.topologies import sentinel_config, url_of, wait_for_copy


class RedisPair:
    """`master` and `replica` are true once `restore_replication` has returned.

    `endpoint` is a managed service's one address: new connections lead to the master, and old ones stay where they are.
    """

    def __init__(self, stack: ExitStack) -> None:
        self.master = stack.enter_context(Redis())
        self.replica = stack.enter_context(Redis())
        # Before Sentinel starts, or it would take ten seconds to find the replica.
        self._replicate()
        self._sentinel = stack.enter_context(Redis(*sentinel_config(self.master), sentinel=True))
        self.sentinel_url: str = url_of("sentinel", [self._sentinel], "/main")
        self.endpoint = stack.enter_context(closing(Proxy(self.master.port)))
        wait_until(lambda: self._sentinel.client.sentinel_slaves("main"), "Sentinel to find the replica")

    @contextmanager
    def replica_cut_off(self) -> Iterator[None]:
        """What the master takes meanwhile does not reach the replica."""
        with self.replica.frozen():
            self.master.client.client_kill_filter(_type="replica")
            yield

    def ask_for_failover(self) -> None:
        def accepted() -> bool:
            # Sentinel may not have heard from the replica since the last fault.
            with suppress(ResponseError):
                return bool(self._sentinel.client.sentinel_failover("main"))
            return False

        wait_until(accepted, "Sentinel to start a failover")

    def wait_for_promotion(self) -> None:
        wait_until(lambda: self._master_port() == self.replica.port, "Sentinel to promote the replica")
        self.endpoint.target = self.replica.port

    def restore_replication(self) -> None:
        """Have one node copy the other again, whichever Sentinel has made the master."""
        if wait_until(self._master_port, "Sentinel to settle") == self.replica.port:
            self.master, self.replica = self.replica, self.master
        self.endpoint.target = self.master.port
        self._replicate()

    def _master_port(self) -> int | None:
        state = self._sentinel.client.sentinel_master("main")
        return state["port"] if state["flags"] == "master" else None

    def _replicate(self) -> None:
        self.replica.client.replicaof(LOOPBACK, self.master.port)
        wait_for_copy(self.master, self.replica)
