"""Ask Debian's Chromium what it really shows of a page."""

import subprocess

from servers.base import PATIENCE_SECONDS, program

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


def screenshot(page, picture, width, height):
    """Render the file `page` to the PNG file `picture`."""
    command = [program("chromium"), *FLAGS, f"--user-data-dir={picture.with_suffix('.profile')}"]
    command += [f"--window-size={width},{height}", f"--screenshot={picture}", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True, timeout=4 * PATIENCE_SECONDS)
