"""A whole mail path in one process: a sender, the real proxy and a receiver."""

import asyncio
import contextlib
import dataclasses
import io
import smtplib
from collections.abc import AsyncIterator, Callable
from email import message_from_bytes, policy
from email.message import Message
from importlib import resources
from typing import NamedTuple

from aiosmtpd.smtp import SMTP, Envelope, Session

import filterlib
from postsift.address import SocketAddress
from postsift.config.schema import Config, Listener, ListenerKind, Relay
from postsift.process.server import serving
from postsift.process.sockets import bound
from postsift.protocols.context import WorkerContext
from postsift.scan.served import Served
from postsift.telemetry.log import Log

HOST = "127.0.0.1"
RECIPIENT = "reader@example.org"


class Sample(NamedTuple):
    name: str  # starts with "ham" or "spam"
    content: bytes


class Arrival(NamedTuple):
    sample: Sample
    reply: str
    arrived: Message | None


def samples() -> list[Sample]:
    files = sorted((resources.files(__name__) / "samples").iterdir(), key=lambda f: f.name)
    return [
        Sample(f.name.removesuffix(".eml"), b"\r\n".join([*f.read_bytes().splitlines(), b""]))
        for f in files
    ]


class _Receiver:
    def __init__(self, on_arrival: Callable[[Message], None]) -> None:
        self._on_arrival = on_arrival

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        content = envelope.original_content or b""
        message = message_from_bytes(content, policy=policy.default)
        message["Delivered-To"] = ", ".join(envelope.rcpt_tos)
        self._on_arrival(message)
        return "250 2.0.0 Delivered"


def _send(port: int, sample: Sample) -> str:
    with smtplib.SMTP(HOST, port, local_hostname="sender.example.net", timeout=30) as client:
        client.ehlo()
        client.mail("sender@example.net", ["BODY=8BITMIME"])
        client.rcpt(RECIPIENT)
        code, text = client.data(sample.content)
    return f"{code} {text.decode()}"


@contextlib.asynccontextmanager
async def receiving(on_arrival: Callable[[Message], None]) -> AsyncIterator[Relay]:
    """Run a mail server that takes everything, on a free loopback port."""
    receiver, loop = _Receiver(on_arrival), asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(receiver, hostname="mx.example.org"), HOST, 0)
    async with server:
        yield Relay(SocketAddress(HOST, server.sockets[0].getsockname()[1]))


@contextlib.asynccontextmanager
async def proxying(
    config: Config, model: filterlib.Model, relay: Relay
) -> AsyncIterator[tuple[WorkerContext, int]]:
    """Run the proxy with the policy of `config`, but on a free loopback port, which is yielded."""
    listener = Listener(ListenerKind.SMTP, SocketAddress(HOST, 0), relay=relay, before_queue=True)
    context = WorkerContext(
        dataclasses.replace(config, listeners=(listener,)), Served(model), Log(io.StringIO())
    )
    with bound(listener) as sock:
        port = sock.getsockname()[1]
        async with serving(context, [sock]):
            yield context, port


async def deliver_samples(config: Config, model: filterlib.Model) -> list[Arrival]:
    inbox: list[Message] = []
    outcomes = []
    async with receiving(inbox.append) as relay, proxying(config, model, relay) as (_, port):
        for sample in samples():
            reply = await asyncio.to_thread(_send, port, sample)
            outcomes.append(Arrival(sample, reply, inbox.pop() if inbox else None))
    return outcomes
