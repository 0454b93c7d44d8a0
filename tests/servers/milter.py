"""An MTA's side of the milter protocol, written by hand."""

import struct

from servers.client import connect

ALL_ACTIONS = 0x1FF
ALL_FLAGS = 0x1FFFFF


def packet(letter, data=b""):
    return struct.pack("!I", len(data) + 1) + letter + data


def options(version=6, actions=ALL_ACTIONS, flags=ALL_FLAGS):
    return packet(b"O", struct.pack("!III", version, actions, flags))


def client(address):
    return packet(b"C", b"client.example.com\0" + b"4\x00\x19" + address.encode() + b"\0")


def transaction(raw, recipients=("bob@example.org",), space=True, sender="alice@example.com"):
    """The packets from MAIL to the last of the body."""
    header, _, body = raw.partition(b"\r\n\r\n")
    packets = [packet(b"M", f"<{sender}>\0SIZE=1\0".encode())]
    packets += [packet(b"R", f"<{recipient}>\0".encode()) for recipient in recipients]
    for field in header.replace(b"\r\n ", b"\n ").replace(b"\r\n\t", b"\n\t").split(b"\r\n"):
        name, _, value = field.partition(b":")
        packets.append(packet(b"L", b"%s\0%s\0" % (name, value if space else value[1:])))
    packets.append(packet(b"N"))
    return packets + [packet(b"B", body[i : i + 65535]) for i in range(0, len(body), 65535)]


class Mta:
    def __init__(self, address, source="127.0.0.1", **offered):
        self.sock = connect(address, source)
        self.file = self.sock.makefile("rb")
        self.send(options(**offered))
        self.agreed = self.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.sock.close()

    def send(self, *packets):
        self.sock.sendall(b"".join(packets))

    def read(self):
        """One packet without its length, or b"" if the milter has hung up."""
        try:
            return self.file.read(int.from_bytes(self.file.read(4)))
        except ConnectionResetError:
            return b""

    def replies(self):
        """The edits, then the verdict."""
        replies = [self.read()]
        while replies[-1][:1] in (b"i", b"m", b"q"):
            replies.append(self.read())
        return replies

    def end(self):
        self.send(packet(b"E"))
        return self.replies()

    def filter(self, raw, **more):
        self.send(*transaction(raw, **more))
        return self.end()
