"""Turns away callers without the token and, where there is no token, web pages."""

from ipaddress import ip_address

from aiohttp import hdrs, web

from nlu_server.access import REFUSALS, TOKEN_ADVICE, admits
from nlu_server.settings import Settings


def check_caller(request: web.Request, settings: Settings) -> None:
    """Raise an `HTTPError` for a caller that may not use the service."""
    if settings.token:
        if not admits(settings.token, request.headers.get(hdrs.AUTHORIZATION, "")):
            raise web.HTTPUnauthorized(text=TOKEN_ADVICE, headers={hdrs.WWW_AUTHENTICATE: "Bearer"})
    elif problem := _sign_of_a_web_page(request, settings):
        REFUSALS.inc()
        raise web.HTTPForbidden(text=problem)


def _sign_of_a_web_page(request: web.Request, settings: Settings) -> str | None:
    """A browser lends any page its place on the network and its client certificate. Only a token is not lent."""
    if hdrs.ORIGIN in request.headers:
        return "a server without a token refuses requests that have an Origin header, as a web page's do"
    # A page can have its own name resolve to loopback, and then it is no stranger to its browser.
    if not (settings.trusted_network or settings.tls_client_ca or _names_this_machine(request, settings)):
        return "the Host header must name loopback: behind a proxy, set --token or say --trusted-network"
    return None


def _names_this_machine(request: web.Request, settings: Settings) -> bool:
    try:
        host = request.url.host or ""
        return host in ("localhost", settings.host.lower()) or ip_address(host).is_loopback
    except ValueError:
        return False
