"""Ask Debian's Chromium what it really shows of a page."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from pathlib import Path

from servers.base import PATIENCE_SECONDS, program, unavailable

FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--allow-file-access-from-files",
)
NO_BUS = {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SYSTEM", "SESSION")}
_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1


@contextlib.contextmanager
def private_network():
    """Give this thread, and all that it starts, a network that has only loopback.

    No flag keeps Chromium from probing for a route to the internet."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "unshare"):
        unavailable("a private network needs Linux")
    with Path("/proc/thread-self/ns/net").open("rb") as usual:
        if libc.unshare(_CLONE_NEWNET):
            unavailable("a private network needs root")
        try:
            with socket.socket() as sock:
                fcntl.ioctl(sock, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            assert libc.setns(usual.fileno(), _CLONE_NEWNET) == 0


def screenshot(page, picture, width, height):
    """Render the file `page` to the PNG file `picture`."""
    command = [program("chromium"), *FLAGS, f"--user-data-dir={picture.with_suffix('.profile')}"]
    command += [f"--window-size={width},{height}", f"--screenshot={picture}", page.as_uri()]
    with private_network():
        subprocess.run(
            command,
            check=True,
            capture_output=True,
            timeout=4 * PATIENCE_SECONDS,
            env=os.environ | NO_BUS,
        )
