"""Give real mail made-up senders, with DKIM signatures and the DNS records that go with them."""

import base64
import hashlib
import itertools
import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from bench.speed import clients
from postsift.senders.canonical import SignedHeader, canonical_field, hash_body
from servers.dns import txt

CLIENT_LIST, DOMAIN_LIST = "clients.list.test", "domains.list.test"
REGULAR_SENDERS = 100
PROVIDERS, NETWORKS_EACH = 20, 8

_EXPONENT = 65537
_SIGNED_NAMES = b"from:to:subject:date:message-id:mime-version:content-type"
_REPLACED = re.compile(
    rb"^(?:from |(?:from|return-path|dkim-signature)[ \t]*:).*\n(?:[ \t].*\n)*", re.I | re.M
)
# A spamd server finds the envelope in these two fields, which the MTA has put on top.
_TRACE = (
    "Return-Path: <{sender}>\r\nReceived: from a.example (a.example [{client}])\r\n"
    "\tby mx.example.org (Postfix) with ESMTP id 4F2A61C0; Tue, 10 Mar 2026 09:00:00 +0000\r\n"
)
_TRACE_FIELDS = re.compile(rb"Return-Path: <(.*)>\r\n.*\[(.*)\].*\n.*\n")


class Kind(Enum):
    DIRECT = auto()  # SPF and DKIM pass
    FORWARDED = auto()  # only DKIM passes
    ALTERED = auto()  # neither passes, and the client is listed
    LISTED = auto()  # both pass, and the domain is listed


def milter_events(raw: bytes) -> bytes:
    """A milter is told the envelope, and does not see the MTA's fields."""
    trace = _TRACE_FIELDS.match(raw)
    return clients.milter_events(raw[trace.end() :], client=trace[2], sender=trace[1])


def _keys() -> Iterator[rsa.RSAPrivateKey]:
    """Endless 2,048-bit keys. Primes are slow to find, so each is paired with all earlier ones."""
    primes: list[int] = []
    while True:
        p = rsa.generate_private_key(_EXPONENT, 2048).private_numbers().p
        for q in primes:
            d = pow(_EXPONENT, -1, math.lcm(p - 1, q - 1))
            public = rsa.RSAPublicNumbers(_EXPONENT, p * q)
            numbers = rsa.RSAPrivateNumbers(
                p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public
            )
            yield numbers.private_key(unsafe_skip_rsa_key_validation=True)
        primes.append(p)


def _signed(raw: bytes, domain: str, key: rsa.RSAPrivateKey) -> bytes:
    header = SignedHeader(raw)
    body_hash = base64.b64encode(hash_body(raw, header.body_start, relaxed=True).digest)
    field = b"DKIM-Signature: v=1; a=rsa-sha256; c=relaxed/relaxed; d=%s; s=mail;" % domain.encode()
    field += b"\n\th=%s;\n\tbh=%s;\n\tb=" % (_SIGNED_NAMES, body_hash)
    fields = [header.canonical(one, True) for one in header.select(_SIGNED_NAMES.split(b":"))]
    digest = hashlib.sha256(b"".join([*fields, canonical_field(field, True)])).digest()
    signature = key.sign(digest, padding.PKCS1v15(), utils.Prehashed(SHA256()))
    field += base64.encodebytes(signature).strip().replace(b"\n", b"\n\t")
    return field.replace(b"\n", b"\r\n") + b"\r\n" + raw


class Senders:
    """Half of the mail comes from regular senders. Each other message has a new domain and key.

    All addresses are in 198.18.0.0/15, which is reserved for benchmarks (RFC 2544)."""

    def __init__(self) -> None:
        self.records: list[str] = []  # lines of a zone file
        self._random, self._new_keys = random.Random(0), _keys()
        self._keys: list[rsa.RSAPrivateKey] = []  # by the sender's number
        self._strangers = (f"198.19.{a}.{b}" for a, b in itertools.product(range(256), repeat=2))
        for provider in range(PROVIDERS):
            networks = " ".join(f"ip4:{network}.0/24" for network in _networks(provider))
            self.records.append(txt(f"_spf.provider{provider}.com", f"v=spf1 {networks} -all"))
        for _ in range(REGULAR_SENDERS):
            self._new_sender()

    def send(self, mail: Sequence[bytes]) -> tuple[list[bytes], Counter[Kind]]:
        """The mail as it arrives, and how much there is of each kind."""
        new = [Kind.DIRECT] * 6 + [Kind.FORWARDED] * 2 + [Kind.ALTERED, Kind.LISTED]
        sent, kinds = [], Counter[Kind]()
        for raw in mail:
            if self._random.random() < 0.5:
                kind, number = Kind.DIRECT, self._random.randrange(REGULAR_SENDERS)
            else:
                kind, number = self._random.choice(new), self._new_sender()
            sent.append(self._message(raw, number, kind))
            kinds[kind] += 1
        return sent, kinds

    def _new_sender(self) -> int:
        number, key = len(self._keys), next(self._new_keys)
        self._keys.append(key)
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        domain, encoded = _domain(number), base64.b64encode(public).decode()
        self.records += [
            txt(domain, f"v=spf1 include:_spf.provider{number % PROVIDERS}.com -all"),
            txt(f"mail._domainkey.{domain}", f"v=DKIM1; k=rsa; p={encoded}"),
            txt(f"_dmarc.{domain}", f"v=DMARC1; p=reject; rua=mailto:dmarc@{domain}"),
        ]
        return number

    def _message(self, raw: bytes, number: int, kind: Kind) -> bytes:
        domain = _domain(number)
        header, _, body = raw.partition(b"\r\n\r\n")
        header = f"From: <news@{domain}>\r\n".encode() + _REPLACED.sub(b"", header + b"\r\n")
        raw = _signed(header + b"\r\n" + body, domain, self._keys[number])
        if kind in (Kind.FORWARDED, Kind.ALTERED):
            client = next(self._strangers)
        else:
            network = self._random.choice(_networks(number % PROVIDERS))
            client = f"{network}.{self._random.randrange(1, 255)}"
        if kind is Kind.ALTERED:
            raw += b"This line was added on the way.\r\n"
            self._list(".".join(reversed(client.split("."))), CLIENT_LIST)
        elif kind is Kind.LISTED:
            self._list(domain, DOMAIN_LIST)
        return _TRACE.format(sender=f"bounces@{domain}", client=client).encode() + raw

    def _list(self, entry: str, zone: str) -> None:
        self.records.append(f"{entry}.{zone}. 300 A 127.0.0.2")


def _domain(sender: int) -> str:
    return f"sender{sender}.com"


def _networks(provider: int) -> list[str]:
    return [f"198.18.{provider * NETWORKS_EACH + n}" for n in range(NETWORKS_EACH)]
