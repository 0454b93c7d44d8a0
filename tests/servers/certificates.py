"""Make self-signed certificates."""

import ssl
import subprocess
from typing import NamedTuple

from servers.base import program


class Certificate(NamedTuple):
    chain: object
    key: object

    def trusting(self):
        return ssl.create_default_context(cafile=self.chain)

    def serving(self):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*self)
        return context


def certificate(folder, stem="site", name="mx.example.org"):
    made = Certificate(folder / f"{stem}.pem", folder / f"{stem}.key")
    options = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
    command = [
        program("openssl"),
        *options.split(),
        *names,
        "-out",
        made.chain,
        "-keyout",
        made.key,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return made
