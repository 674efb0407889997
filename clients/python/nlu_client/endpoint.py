"""Where the server is, and how to be let in."""

import json
from dataclasses import dataclass
from pathlib import Path

import grpc

from nlu_client.errors import InvalidError
from nlu_client.timing import LONGEST_PAUSE

CHANNEL_OPTIONS = (
    # Channels to one address share a connection by default, so a new channel would inherit the one that hangs.
    ("grpc.use_local_subchannel_pool", 1),
    # When a name has several addresses, a new connection may then reach another replica.
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": True}}]})),
    # gRPC's own pauses grow to two minutes, long after a server is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", int(LONGEST_PAUSE * 1000)),
    # Full rankings for a full batch can pass the default of 4 MiB.
    ("grpc.max_receive_message_length", -1),
)


@dataclass(frozen=True)
class Tls:
    """The PEM files of a TLS connection. `Tls()` trusts the public certificate authorities.

    Attributes:
        ca: Your own certificate authority, to trust instead of the public ones.
        cert: This client's certificate, for mutual TLS.
        key: The private key of `cert`.

    Example:
        ```python
        from nlu_client import Client, Tls

        with Client("localhost:50051", tls=Tls(ca="ca.pem", cert="client_cert.pem", key="client_key.pem")) as client:
            print(client.model_info().model_version)
        ```
    """

    ca: Path | str | None = None
    cert: Path | str | None = None
    key: Path | str | None = None


class Endpoint:
    """An address with its credentials, checked before any call is made."""

    def __init__(self, address: str, token: str | None, tls: Tls | None) -> None:
        self.address = address
        self.metadata = (("authorization", _bearer(token)),) if token else ()
        self.credentials = _credentials(tls) if tls else None


def _bearer(token: str) -> str:
    # A token read from a file usually ends in a line break.
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidError("the token must be printable ASCII")
    return f"Bearer {token}"


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    if bool(tls.cert) != bool(tls.key):
        raise InvalidError("mutual TLS needs both a certificate and its key")
    return grpc.ssl_channel_credentials(_read_pem(tls.ca), _read_pem(tls.key), _read_pem(tls.cert))


def _read_pem(path: Path | str | None) -> bytes | None:
    if not path:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InvalidError(f"cannot read {path} ({error.strerror})") from error
    if b"-----BEGIN " not in content:
        raise InvalidError(f"{path} is not a PEM file")
    return content
