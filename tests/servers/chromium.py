"""Ask Debian's Chromium what it really shows of a page.

It runs in a private network, since no flag keeps it from probing for a route to the internet."""

import os
import subprocess

from servers.base import PATIENCE_SECONDS, program
from servers.containers import private_network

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
