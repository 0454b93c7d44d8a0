"""Run one worker: serve mail, and carry out the supervisor's commands, which are one byte each."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Sequence

import uvloop

from postsift.config.schema import ListenerKind
from postsift.process import shared_pickle
from postsift.process.forking import SIGNALS
from postsift.process.server import Server
from postsift.protocols.context import WorkerContext
from postsift.protocols.smtp.tls import Tls, load_tls

# A worker echoes a command once it has carried it out, and sends RELOAD when it starts to serve.
PING = b"p"  # echoed once the scans that are running in threads have ended
RELOAD = b"r"  # with descriptors for the pickled settings and model, and for the sockets
SWAP_MODEL = b"m"  # with a descriptor for the pickled model
STOP = b"s"
ABANDONED = b"a"  # from a worker that is stopping, once for each connection that it cut off

_REUSED_BLOCK_BYTES = 12 * 1024 * 1024
_MAX_DESCRIPTORS = 253  # Linux's SCM_MAX_FD


def run(
    context: WorkerContext,
    channel: socket.socket,
    sockets: Sequence[socket.socket],
    tls: Sequence[Tls],
) -> None:
    """Call it with `SIGNALS` blocked."""
    # Once it has freed a block this large, glibc reuses the memory of smaller ones rather than
    # map fresh pages for each large message (mallopt(3), on the dynamic M_MMAP_THRESHOLD).
    bytes(_REUSED_BLOCK_BYTES)
    uvloop.run(_Worker(context, channel).serve(sockets, tls))


class _Worker:
    def __init__(self, context: WorkerContext, channel: socket.socket) -> None:
        self._context = context
        self._channel = channel
        self._server = Server(context)
        self._commands: asyncio.Queue[tuple[bytes, list[int]]] = asyncio.Queue()

    async def serve(self, sockets: Sequence[socket.socket], tls: Sequence[Tls]) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._commands.put_nowait, (STOP, []))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        await self._server.listen(sockets, tls)
        self._context.metrics.series("workers").add()
        self._send(RELOAD)
        loop.add_reader(self._channel, self._receive)
        try:
            while (command := await self._commands.get())[0] != STOP:
                await self._reload(*command)
        finally:
            await self._server.close(lambda count: self._send(ABANDONED * count))

    def _send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            self._channel.sendall(data)

    def _receive(self) -> None:
        try:
            command, descriptors, _, _ = socket.recv_fds(self._channel, 1, _MAX_DESCRIPTORS)
        except ConnectionResetError:
            command, descriptors = b"", []
        if command == PING:
            self._context.scheduler.watchdog.after_running_scans(lambda: self._send(PING))
            return
        if not command:  # The supervisor has died. Free the addresses for the next one.
            asyncio.get_running_loop().remove_reader(self._channel)
            self._server.stop_listening(*ListenerKind)
        self._commands.put_nowait((command or STOP, descriptors))

    async def _reload(self, command: bytes, descriptors: list[int]) -> None:
        content = shared_pickle.load(descriptors[0])
        os.close(descriptors[0])
        if command == SWAP_MODEL:
            self._context.configure(self._context.config, content)
        else:
            config, served = content
            self._context.configure(config, served)
            sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors[1:]]
            await self._server.listen(sockets, [*map(load_tls, config.listeners)])
        self._send(command)
