"""Who may call: those with a bearer token, if any is set, and with a certificate, under mutual TLS."""

import hmac
import ssl
from collections.abc import Sequence

from nlu_data.errors import UserError
from nlu_server import metrics
from nlu_server.settings import Settings

_REFUSALS = metrics.ERRORS.labels("unauthenticated")


def admits(tokens: Sequence[str], authorization: str) -> bool:
    """Whether an `authorization` header holds one of the tokens. A refusal is counted."""
    scheme, _, offered = authorization.partition(" ")
    matches = [hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode()) for token in tokens]
    if scheme.lower() == "bearer" and any(matches):
        return True
    _REFUSALS.inc()
    return False


def check_tls_files(settings: Settings) -> None:
    """Say what is wrong with the files, of which gRPC would say only that it failed to bind."""
    if not settings.tls_cert:
        return
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # Without a password, a key that is encrypted would stop to ask for one.
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        files = f"{settings.tls_cert} and {settings.tls_key}"
        raise UserError(f"{files} are not a certificate and its unencrypted key, in PEM: {error}") from error
    if settings.tls_client_ca:
        try:
            context.load_verify_locations(settings.tls_client_ca)
        except OSError as error:
            raise UserError(f"{settings.tls_client_ca} holds no certificate in PEM: {error}") from error
