"""SpamAssassin's spamd with Debian's rules: local tests only, and no Bayes database."""

import contextlib
import subprocess
from collections.abc import Iterator

from bench.peers.base import is_listening, program, server

PORT = 7830


@contextlib.contextmanager
def running() -> Iterator[subprocess.Popen[bytes]]:
    # As root it would change user, which `bench/offline` cannot always allow.
    command = ["unshare", "--user", program("spamd", "spamd"), f"--listen=127.0.0.1:{PORT}"]
    command += ["--local", "--nouser-config", "--cf=use_bayes 0", "--max-children=1"]
    command += ["--syslog=stderr"]
    with server(command, lambda: is_listening(PORT), subprocess.DEVNULL) as process:
        yield process
