"""Mount a disk of a given size, in memory."""

import contextlib
import subprocess

from servers.base import program


@contextlib.contextmanager
def memory_disk(path, size):
    mount = program("mount", root=True)
    path.mkdir()
    subprocess.run([mount, "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs", path], check=True)
    try:
        yield path
    finally:
        subprocess.run([program("umount"), "--lazy", path], check=True)
