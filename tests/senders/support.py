"""Sign mail with dkimpy, script a DNS zone, and verify a message from start to end."""

import asyncio
import base64
import contextlib

import dkim
import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdatatype
import dns.rrset
import uvloop
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from postsift.address import SocketAddress, parse_ip
from postsift.senders.resolver import Resolver
from postsift.senders.verification import Verification

KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
MAIL = (
    b"From: Ann <ann@shop.example>\r\nTo: bob@site.example\r\nSubject: Your  order\r\n\tof tea\r\n"
    b"\r\nIt ships \t today. \r\n\r\nAnn\r\n\r\n"
)


def key_record(public=None, tags=""):
    der = (public or KEY.public_key()).public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return f"v=DKIM1; {tags}p={base64.b64encode(der).decode()}"


def sign(raw=MAIL, domain="shop.example", selector="s", key=PEM, **options):
    return dkim.sign(raw, selector.encode(), domain.encode(), key, **options) + raw


def resolver_at(*ports, on_error=lambda _: None):
    return Resolver([SocketAddress("127.0.0.1", port) for port in ports], on_error)


def verify(resolver, raw=MAIL, client=None, deadline=None, **options):
    defaults = {"helo": "", "sender": None, "author_domain": "shop.example", "trusted_sealers": ()}
    verification = Verification(raw, client=parse_ip(client or ""), **defaults | options)
    uvloop.run(look_up(verification, resolver, deadline))
    return verification.results(raw)


async def look_up(job, resolver, deadline=None):
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(deadline):
            await job.look_up(resolver)


def outcomes(verified, method):
    return [one.result for one in verified.results if one.method == method]


def response(query, *records, rcode=dns.rcode.NOERROR, ttl=300):
    """A recursive server's response, with `records` as text or dnspython's objects."""
    reply = dns.message.make_response(query, recursion_available=True)
    reply.set_rcode(rcode)
    name, type_ = query.question[0].name, query.question[0].rdtype
    if not records:
        reply.authority.append(dns.rrset.from_text(".", 300, "IN", "SOA", f". . 1 1 1 1 {ttl}"))
    elif isinstance(records[0], str):
        reply.answer.append(dns.rrset.from_text(name, ttl, "IN", type_, *records))
    else:
        reply.answer.append(dns.rrset.from_rdata(name, ttl, *records))
    return reply.to_wire(max_size=65535)


def asked_name(query):
    return b".".join(query.question[0].name.labels[:-1]).decode()
