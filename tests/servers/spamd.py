"""A client's side of the spamd protocol, written by hand."""

import socket

from servers.client import connect, read_to_end


def request(command, body, headers="", version="1.5"):
    head = f"{command} SPAMC/{version}\r\n{headers}Content-length: {len(body)}\r\n\r\n"
    return head.encode() + body


def exchange(address, data, source="127.0.0.1"):
    with connect(address, source) as sock:
        sock.sendall(data)
        sock.shutdown(socket.SHUT_WR)
        return read_to_end(sock)
