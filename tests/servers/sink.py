"""A scripted SMTP or LMTP next hop that shares no code with postsift."""

import contextlib
import socket
import socketserver
import threading
from typing import NamedTuple

from servers.base import PATIENCE_SECONDS, wait_for

HANG_UP = object()
STALL = object()
EXTENSIONS = ("PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN", "XFORWARD NAME ADDR HELO IDENT")


class Delivery(NamedTuple):
    sender: bytes
    recipients: list[bytes]
    content: bytes
    secure: bool


class _Session(socketserver.StreamRequestHandler):
    def say(self, step, default):
        """Answer as the script says for the longest prefix of `step`. Return whether it is 2xx."""
        sink = self.server
        keys = [key for key in sink.script if step.startswith(key.encode())]
        reply = sink.script[max(keys, key=len)] if keys else default
        if callable(reply):
            reply = reply()
        if reply is STALL:
            self.rfile.read()
        if reply in (STALL, HANG_UP):
            raise ConnectionResetError
        self.connection.sendall(reply.encode() + b"\r\n")
        return reply[0] in "23"

    def handle(self):
        with contextlib.suppress(OSError):
            self.converse(self.server)
        self.rfile.close()
        self.connection.close()

    def converse(self, sink):
        secure, sender, recipients = False, b"", []
        self.say(b"greeting", "220 sink.example.org")
        while line := self.rfile.readline():
            line = line.removesuffix(b"\r\n")
            sink.commands.append(line)
            verb = line.split(b" ")[0].upper()
            if verb in (b"EHLO", b"LHLO"):
                offers = [*sink.extensions, *["STARTTLS"] * bool(sink.tls and not secure)]
                self.say(line, "".join(f"250-{x}\r\n" for x in ["sink", *offers]) + "250 HELP")
            elif verb == b"STARTTLS":
                self.say(line, "220 Go on")
                self.connection = sink.tls.wrap_socket(self.connection, server_side=True)
                self.rfile, secure = self.connection.makefile("rb"), True
            elif verb == b"MAIL":
                sender, recipients = line[10:], []
                self.say(line, "250 2.1.0 Sender ok")
            elif verb == b"RCPT":
                if self.say(line, "250 2.1.5 Recipient ok"):
                    recipients.append(line[8:])
            elif verb == b"DATA":
                if self.say(line, "354 Go on"):
                    sink.delivered.append(Delivery(sender, recipients, self.read_data(), secure))
                    for recipient in recipients if sink.lmtp else [b""]:
                        self.say(b"." + recipient, "250 2.0.0 Queued as 42")
            elif verb == b"QUIT":
                self.say(line, "221 Bye")
                return
            elif verb != b"PROXY":
                self.say(line, "220 sink.example.org" if verb == b"XCLIENT" else "250 Ok")

    def read_data(self):
        """As careless as a server can be: a bare LF ends a line, and so may end the message."""
        if not self.server.reads_data:
            self.server.closing.wait()
        content = bytearray()
        while (line := self.rfile.readline()) not in (b".\r\n", b".\n"):
            if not line:
                raise ConnectionResetError
            if self.server.keeps_content:
                content += line.removeprefix(b".")
        return bytes(content)


class Sink(socketserver.ThreadingTCPServer):
    """`script` maps the start of a command, "greeting" or "." to what happens instead."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, port=0, lmtp=False, path=None):
        if path:
            self.address_family = socket.AF_UNIX
        super().__init__(str(path) if path else ("127.0.0.1", port), _Session)
        self.port = None if path else self.server_address[1]
        self.address = f"unix:{path}" if path else f"127.0.0.1:{self.port}"
        self.lmtp = lmtp
        self.extensions = EXTENSIONS
        self.tls = None
        self.keeps_content = True
        self.reads_data = True
        self.closing = threading.Event()
        self.script = {}
        self.commands = []
        self.delivered = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def take(self, describe=lambda: ""):
        wait_for(lambda: self.delivered, describe)
        return self.delivered.pop(0)

    def hold(self, step):
        """Make the reply to `step` wait until the returned event is set."""
        release = threading.Event()
        self.script[step] = lambda: release.wait(PATIENCE_SECONDS) and "250 2.0.0 Released"
        return release
