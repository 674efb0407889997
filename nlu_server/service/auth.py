"""Who may call: those with a bearer token, if any is set, and with a certificate, under mutual TLS."""

import hmac
import ssl
from collections.abc import Sequence

from nlu_data.errors import UserError
from nlu_server import metrics
from nlu_server.settings import Settings

REFUSALS = metrics.ERRORS.labels("unauthenticated")
TOKEN_ADVICE = "send the server's token as 'authorization: Bearer TOKEN'"


def admits(tokens: Sequence[str], authorization: str) -> bool:
    """Whether an `authorization` header holds one of the tokens. A refusal is counted."""
    scheme, _, offered = authorization.partition(" ")
    matches = [hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode()) for token in tokens]
    if scheme.lower() == "bearer" and any(matches):
        return True
    REFUSALS.inc()
    return False


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    """Load the TLS files, if there are any, or say what is wrong with them."""
    if not settings.tls_cert:
        return None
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
        context.verify_mode = ssl.CERT_REQUIRED
    return context
