"""Undo what a reverse proxy does to a request: find the real client, and the path's prefix."""

from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from postsift.address import IP, LOOPBACK, format_ip, parse_ip, within
from postsift.config.schema import Listener


def is_trusted(ip: IP | None, listener: Listener) -> bool:
    """Whether a peer may name the client. A Unix socket's peer, which has no address, may."""
    trusted = LOOPBACK if listener.trusted_peers is None else listener.trusted_peers
    return ip is None or within(ip, trusted)


def real_client(peer: str, forwarded_for: str, listener: Listener) -> str:
    """Each proxy appends its own peer, so only the end of X-Forwarded-For can be believed."""
    client = parse_ip(peer)
    for hop in reversed(forwarded_for.split(",")):
        if not is_trusted(client, listener) or not (named := parse_ip(hop.strip())):
            break
        client = named
    return format_ip(client) or "local"


def behind_proxies(app: WSGIApplication, listener: Listener, web_url: str) -> WSGIApplication:
    """The proxy may pass the prefix on or take it off. Our links always have it."""
    prefix = urlsplit(web_url).path

    def adjusted(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        forwarded_for = environ.get("HTTP_X_FORWARDED_FOR", "")
        environ["REMOTE_ADDR"] = real_client(environ["REMOTE_ADDR"], forwarded_for, listener)
        if f"{environ['PATH_INFO']}/".startswith(f"{prefix}/"):
            environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(prefix) or "/"
        environ["SCRIPT_NAME"] = prefix
        return app(environ, start_response)

    return adjusted
