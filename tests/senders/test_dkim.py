"""DKIM, on mail that dkimpy signs."""

import base64
import hashlib
import sys
import tracemalloc
from unittest import mock

import nacl.signing
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given
from hypothesis import strategies as st

from postsift.auth_result import AuthResult
from postsift.senders import canonical, signature
from postsift.senders.verification import MAX_SIGNATURES_VERIFIED, Verification
from senders.support import KEY, MAIL, key_record, outcomes, resolver_at, sign, verify
from servers.dns import txt, unbound

ED25519 = nacl.signing.SigningKey(bytes(32))
MODULUS = KEY.public_key().public_numbers().n
KEYS = {
    "s": key_record(),
    "ed": f"k=ed25519; p={base64.b64encode(bytes(ED25519.verify_key)).decode()}",
    "testing": key_record(tags="t=y; "),
    "strict": key_record(tags="t=s; "),
    "sha1": key_record(tags="h=sha1; "),
    "service": key_record(tags="s=tlsrpt; "),
    "revoked": "v=DKIM1; p=",
    "junk": "v=DKIM1; p=MIGfMA0G",
    "short": key_record(rsa.RSAPublicNumbers(65537, 2**1022 + 1).public_key()),
    "huge": key_record(rsa.RSAPublicNumbers(65537, 2**8192 + 1).public_key()),
    "exponent": key_record(rsa.RSAPublicNumbers(2**2000 + 1, MODULUS).public_key()),
}
SIGNED = sign()


@pytest.fixture(scope="module")
def server():
    records = [txt(f"{name}._domainkey.shop.example", key) for name, key in KEYS.items()]
    with unbound(records) as port:
        yield resolver_at(port)


@pytest.mark.parametrize("header", [b"simple", b"relaxed"])
@pytest.mark.parametrize("body", [b"simple", b"relaxed"])
def test_each_canonical_form_however_the_mail_was_saved(server, header, body):
    raw = sign(canonicalize=(header, body))
    saved = raw.replace(b"\r\n", b"\n")
    for copy in raw, saved, b"From ann@shop.example Mon Jan  1 00:00:00 2024\n" + saved + b"\n":
        assert verify(server, copy).results[0] == AuthResult("dkim", "pass", "shop.example")
    for form, old in (header, b"Your  order"), (body, b"today. "):
        result = "pass" if form == b"relaxed" else "fail"
        assert outcomes(verify(server, raw.replace(old, old + b" ")), "dkim") == [result]
        assert outcomes(verify(server, raw.replace(old, old + b"!")), "dkim") == ["fail"]


@pytest.mark.parametrize(
    ("options", "result"),
    [
        ({"selector": "strict"}, "pass"),
        ({"identity": b"ann@eu.shop.example"}, "pass"),
        ({"selector": "strict", "identity": b"ann@eu.shop.example"}, "permerror"),
        ({"selector": "testing"}, "pass"),
        ({"selector": "short"}, "policy"),
        ({"signature_algorithm": b"rsa-sha1"}, "policy"),
        *(
            ({"selector": name}, "permerror")
            for name in "absent ed sha1 service revoked junk huge exponent a..b".split()
        ),
    ],
)
def test_keys_and_algorithms(server, options, result):
    assert outcomes(verify(server, sign(**options)), "dkim") == [result]


def test_ed25519(server):
    key = base64.b64encode(bytes(ED25519))
    raw = sign(selector="ed", key=key, signature_algorithm=b"ed25519-sha256")
    assert outcomes(verify(server, raw), "dkim") == ["pass"]
    assert outcomes(verify(server, raw.replace(b"tea", b"gin")), "dkim") == ["fail"]


def test_a_length_must_cover_the_whole_body(server):
    raw = sign(length=True)
    assert outcomes(verify(server, raw), "dkim") == ["pass"]
    assert outcomes(verify(server, raw + b"Pay here.\r\n"), "dkim") == ["policy"]


@pytest.mark.parametrize("name", [b"From:", b"FROM :"])
def test_a_second_from_does_not_pass(server, name):
    raw = name + b" boss@shop.example\r\n" + sign(include_headers=[b"from", b"to"])
    assert outcomes(verify(server, raw), "dkim") == ["policy"]


def test_aligned_signatures_go_first_and_share_a_body_hash(server):
    others = sign(domain="other.example").removesuffix(MAIL) * 8
    raw = others + SIGNED.removesuffix(MAIL) * 2 + others + MAIL
    with mock.patch.object(canonical, "hash_body", wraps=canonical.hash_body) as hash_body:
        results = outcomes(verify(server, raw), "dkim")
    assert results == ["pass"] * 2 + ["permerror"] * (MAX_SIGNATURES_VERIFIED - 2)
    assert hash_body.call_count == 1


def test_the_bounds_on_the_header(server):
    room = canonical.MAX_HEADER_BYTES - SIGNED.index(b"\r\n\r\n") - len(b"\r\nX:\r\n")
    for extra, result in (0, "pass"), (1, "permerror"):
        for padding in (
            b"X:" + b"x" * (room + extra) + b"\r\n",
            b"X:\r\n" * (canonical.MAX_FIELDS - 4 + extra),
        ):
            assert outcomes(verify(server, padding + SIGNED), "dkim") == [result]
    wide = SIGNED.replace(b"v=1;", b"v=1;" + b" " * signature.MAX_FIELD_BYTES)
    assert outcomes(verify(server, wide), "dkim") == ["permerror"]


def test_the_message_is_neither_kept_nor_copied(server):
    raw = sign(MAIL + b"a b\r\n" * 400_000, canonicalize=(b"relaxed", b"relaxed"))
    references = sys.getrefcount(raw)
    waiting = Verification(
        raw, client=None, helo="", sender=None, author_domain="", trusted_sealers=()
    )
    assert sys.getrefcount(raw) == references
    assert outcomes(waiting.results(raw), "dkim") == ["temperror"]
    tracemalloc.start()
    try:
        assert outcomes(verify(server, raw), "dkim") == ["pass"]
        assert tracemalloc.get_traced_memory()[1] < len(raw) / 2
    finally:
        tracemalloc.stop()


@given(
    st.lists(st.sampled_from([b"a", b" ", b"\t", b"\r\n", b" " * 70, b"\rb"])), st.integers(1, 9)
)
def test_the_body_hash_is_dkimpys_wherever_the_chunks_end(pieces, chunk_bytes):
    body = b"".join(pieces) + b"\r\n"
    with mock.patch.object(canonical, "CHUNK_BYTES", chunk_bytes):
        for form in Simple, Relaxed:
            expected = form.canonicalize_body(body)
            hashed = canonical.hash_body(body, 0, form is Relaxed)
            assert hashed == (hashlib.sha256(expected).digest(), len(expected))


JUNK = st.sampled_from([b";", b"=", b"\n", b"\r", b"\xff", b"; l=", b"; x=", b"/", b":", b""])


@given(st.integers(0, 250), st.integers(0, 20), JUNK | st.binary(max_size=8))
def test_a_damaged_signature_raises_nothing_and_injects_nothing(server, at, length, junk):
    verified = verify(server, SIGNED[:at] + junk + SIGNED[at + length :])
    header = verified.header("mx.site.example")
    assert header.count(b"\n") == header.count(b";") == len(verified.results) == 2
