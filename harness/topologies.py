"""Joining several `Redis` processes into one service."""

from urllib.parse import urlsplit

from harness.servers import LOOPBACK, wait_until


def sentinel_config(master):
    """For a sentinel that watches `master` under the name `main`, and fails it over soon and on its own word."""
    return [
        f"sentinel monitor main {LOOPBACK} {master.port} 1",
        f"sentinel auth-pass main {master.password}" if master.password else "",
        "sentinel down-after-milliseconds main 1500",
        "sentinel failover-timeout main 3000",
    ]


def wait_for_copy(master, replica):
    wait_until(lambda: replica.client.info("replication").get("master_link_status") == "up", "replication")
    wait_until(lambda: replica.client.dbsize() >= master.client.dbsize(), "the replica to catch up")


def url_of(topology, nodes, path="", query=""):
    """The first node's URL, with its scheme, password and authority, turned into one for them all."""
    url = urlsplit(nodes[0].url)
    hosts = ",".join([url.netloc, *(node.address for node in nodes[1:])])
    return f"{url.scheme}+{topology}://{hosts}{path}?{url.query}&{query}"
