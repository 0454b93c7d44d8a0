"""An SMTP and LMTP client that sends exactly the bytes it is given."""

import contextlib
import socket

from servers.base import PATIENCE_SECONDS


def connect(address, source="127.0.0.1"):
    """`address` is a port on loopback, or the path of a Unix socket."""
    if isinstance(address, int):
        return socket.create_connection(("127.0.0.1", address), PATIENCE_SECONDS, (source, 0))
    sock = socket.socket(socket.AF_UNIX)
    sock.settimeout(PATIENCE_SECONDS)
    sock.connect(str(address))
    return sock


def read_to_end(sock):
    chunks = []
    with contextlib.suppress(ConnectionResetError):
        while chunk := sock.recv(1 << 20):
            chunks.append(chunk)
    return b"".join(chunks)


def on_the_wire(content):
    return (b"\r\n" + content).replace(b"\r\n.", b"\r\n..")[2:] + b".\r\n"


class Client:
    def __init__(self, address, hello="EHLO", source="127.0.0.1", preamble=b""):
        self.sock = connect(address, source)
        self.file = self.sock.makefile("rb")
        self.sock.sendall(preamble)
        self.greeting = self.reply()
        self.offers = ""
        if hello and self.greeting.startswith("220"):
            self.offers = self.ask(f"{hello} client.example.com")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.file.close()
        self.sock.close()

    def reply(self):
        """One whole reply, or "" if the server has hung up."""
        lines = []
        with contextlib.suppress(ConnectionResetError):
            while not lines or lines[-1][3:4] == b"-":
                lines.append(self.file.readline())
        return b"".join(lines).decode(errors="replace").removesuffix("\r\n")

    def ask(self, line):
        self.sock.sendall(line.encode(errors="surrogateescape") + b"\r\n")
        return self.reply()

    def start_tls(self, context, command="STARTTLS"):
        assert self.ask(command).startswith("220")
        self.file.close()
        self.sock = context.wrap_socket(self.sock, server_hostname="mx.example.org")
        self.file = self.sock.makefile("rb")

    def begin(self, sender="alice@example.com", recipients=("bob@example.org",)):
        """Go as far as DATA. Return its 354, or the first refusal."""
        for line in (f"MAIL FROM:<{sender}>", *(f"RCPT TO:<{r}>" for r in recipients)):
            if not (reply := self.ask(line)).startswith("250"):
                return reply
        return self.ask("DATA")

    def finish(self, content):
        self.sock.sendall(on_the_wire(content))
        return self.reply()

    def send(self, content, *envelope, **named):
        reply = self.begin(*envelope, **named)
        return self.finish(content) if reply.startswith("354") else reply


def send(address, content, *envelope, source="127.0.0.1", **named):
    with Client(address, source=source) as client:
        return client.send(content, *envelope, **named)
