"""Sign mail with dkimpy, and verify it with dkimpy or a private OpenDKIM, without DNS."""

import base64
import contextlib
import functools
import subprocess

import dkim

from servers.base import deployed, free_port, program, public_folder, running

SIGNING_DOMAINS = ("example.com", "example.net")


@functools.cache
def _keys():
    openssl = program("openssl")
    run = functools.partial(subprocess.run, check=True, capture_output=True)
    private = run([openssl, "genrsa", "2048"]).stdout
    public = run([openssl, "rsa", "-pubout", "-outform", "DER"], input=private).stdout
    return private, b"v=DKIM1; k=rsa; p=" + base64.b64encode(public)


def signed(raw, domain="example.com", **options):
    """With the simple canonicalisation, which any changed byte breaks."""
    simple = (b"simple", b"simple")
    return dkim.sign(raw, b"s", domain.encode(), _keys()[0], canonicalize=simple, **options) + raw


def verifies(raw):
    return dkim.verify(raw, dnsfunc=lambda name, timeout: _keys()[1])


@contextlib.contextmanager
def opendkim():
    """Yield the port of an OpenDKIM run from deploy/opendkim/opendkim.conf."""
    command, port = program("opendkim"), free_port()
    with public_folder() as folder:
        record = _keys()[1].decode()
        records = "".join(f"s._domainkey.{domain} {record}\n" for domain in SIGNING_DOMAINS)
        (folder / "dns").write_text(records)
        settings = deployed("opendkim/opendkim.conf", {8891: port})
        (folder / "conf").write_text(f"{settings}TestDNSData file:{folder}/dns\n")
        with running([command, "-f", "-x", folder / "conf"], folder / "log", port) as process:
            try:
                yield port
            finally:
                process.kill()  # libmilter takes seconds to notice SIGTERM
