"""Bind the listeners' sockets, before any event loop exists."""

import contextlib
import errno
import os
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

from postsift.address import Address
from postsift.config.schema import Listener
from postsift.errors import UsageError
from postsift.faults import cause

BACKLOG = 1024


def address_of(sock: socket.socket) -> Address:
    name = sock.getsockname()
    return Address(*name[:2]) if isinstance(name, tuple) else Address(path=os.fsdecode(name))


@contextlib.contextmanager
def bound(listener: Listener) -> Iterator[socket.socket]:
    """Yield a listening socket. A Unix socket's file is removed afterwards."""
    with contextlib.ExitStack() as stack:
        try:
            bind = _bind_unix if listener.listen.path else _bind_tcp
            sock = bind(listener, stack)
        except OSError as error:
            raise UsageError(f"cannot open the {listener}: {cause(error)}") from None
        yield sock


def _bind_tcp(listener: Listener, stack: contextlib.ExitStack) -> socket.socket:
    host, port, _ = listener.listen
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return stack.enter_context(socket.create_server((host, port), family=family, backlog=BACKLOG))


def _bind_unix(listener: Listener, stack: contextlib.ExitStack) -> socket.socket:
    path = Path(listener.listen.path)
    _remove_if_abandoned(path)
    sock = stack.enter_context(socket.socket(socket.AF_UNIX))
    sock.bind(str(path))
    stack.callback(_remove_if_ours, path, _identity(path))
    # Nobody can connect before `listen`, by which time the permissions are in place.
    set_permissions(listener)
    sock.listen(BACKLOG)
    return sock


def set_permissions(listener: Listener) -> None:
    path = Path(listener.listen.path)
    path.chmod(listener.socket_mode)
    if listener.socket_owner:
        user, _, group = listener.socket_owner.partition(":")
        try:
            shutil.chown(path, _id(user, os.geteuid()), _id(group, -1))
        except (LookupError, OverflowError, PermissionError) as error:
            raise UsageError(f"{listener}: cannot set socket_owner: {error}") from None


def _id(name: str, default: int) -> str | int:
    return int(name) if name.isdecimal() else name or default


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def _remove_if_ours(path: Path, identity: tuple[int, int]) -> None:
    """A successor may have bound the path while this daemon was finishing its mail."""
    with contextlib.suppress(FileNotFoundError):
        if _identity(path) == identity:
            path.unlink()


def _remove_if_abandoned(path: Path) -> None:
    """Leave alone any other kind of file, and a socket on which another daemon listens."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if path.is_socket() and probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink(missing_ok=True)
