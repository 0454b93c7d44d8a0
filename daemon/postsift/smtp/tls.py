"""Load the certificates for STARTTLS, in and out."""

import ssl
from pathlib import Path

from postsift.errors import UsageError
from postsift.server.frontend import Frontend
from postsift.server.metrics import Fault


class Certificate:
    """A listener's certificate, read again whenever its files change."""

    def __init__(self, frontend: Frontend, chain: Path) -> None:
        self._frontend = frontend
        self._files = (chain, frontend.listener.tls_key or chain)
        try:
            self._stamp = self._read_stamp()
            self._context = self._load()
        except OSError as error:
            raise UsageError(f"{frontend.listener}: {self._explain(error)}") from None

    def context(self) -> ssl.SSLContext:
        """While a renewal is half written or broken, the last good certificate stays in use."""
        try:
            if (stamp := self._read_stamp()) != self._stamp:
                self._stamp = stamp
                self._context = self._load()
                self._frontend.shared.log("certificate", file=self._files[0])
        except OSError as error:
            self._frontend.report(Fault.TLS, self._explain(error))
        return self._context

    def _read_stamp(self) -> list[tuple[int, int, int]]:
        return [(s.st_ino, s.st_size, s.st_ctime_ns) for s in map(Path.stat, self._files)]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*self._files, password="")  # or OpenSSL would prompt for one
        return context

    def _explain(self, error: OSError) -> str:
        chain, key = self._files
        return f"cannot load tls_certificate {chain} with tls_key {key}: {error}"


def relay_context(frontend: Frontend) -> ssl.SSLContext:
    """A context that verifies the next hop's chain and name."""
    listener = frontend.listener
    try:
        return ssl.create_default_context(cafile=listener.relay_tls_ca)
    except OSError as error:
        raise UsageError(
            f"{listener}: cannot load relay_tls_ca {listener.relay_tls_ca}: {error}"
        ) from None
