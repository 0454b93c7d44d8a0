"""ARC chains, and which sealer's results may be believed."""

import base64
import hashlib

import dkim
import pytest
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256
from dkim.canonicalization import Relaxed

from postsift.senders.arc import MAX_SETS
from senders.support import KEY, MAIL, key_record, outcomes, resolver_at, verify
from servers.base import free_port
from servers.dns import txt, unbound

RECORDED = "list.example; dmarc=pass header.from=shop.example"


def signed(fields, name, tags):
    """Return the field `name`, with a signature over `fields` and itself."""
    value = f" {tags}; b=".encode()
    text = b"".join(
        b"%s:%s" % pair for pair in Relaxed.canonicalize_headers([*fields, (name, value)])
    )
    return name, value + base64.b64encode(KEY.sign(text[:-2], PKCS1v15(), SHA256())) + b"\r\n"


def seal(raw, domain, cv=None):
    fields, body = dkim.rfc822_parse(raw)
    chain = [field for field in reversed(fields) if field[0].startswith(b"ARC-")]
    instance = len(chain) // 3 + 1
    tags = f"i={instance}; a=rsa-sha256; d={domain}; s=s"
    body_hash = base64.b64encode(hashlib.sha256(Relaxed.canonicalize_body(body)).digest()).decode()
    recorded = f" i={instance}; {domain};\r\n dmarc=pass header.from=shop.example\r\n"
    chain.append((b"ARC-Authentication-Results", recorded.encode()))
    covered = dkim.select_headers(fields, [b"from", b"subject"])
    more = f"c=relaxed/relaxed; h=from:subject; bh={body_hash}"
    chain.append(signed(covered, b"ARC-Message-Signature", f"{tags}; {more}"))
    cv = cv or ("none" if instance == 1 else "pass")
    chain.append(signed(chain, b"ARC-Seal", f"{tags}; cv={cv}"))
    return b"".join(b"%s:%s" % field for field in reversed(chain[-3:])) + raw


SEALED = seal(MAIL, "list.example")


@pytest.fixture(scope="module")
def judge():
    def judge(raw, trusted=("List.Example",)):
        verified = verify(resolver_at(port), raw, trusted_sealers=trusted)
        return *outcomes(verified, "arc"), verified.sealed

    records = [txt(f"s._domainkey.{name}.example", key_record()) for name in ("list", "hop")]
    with unbound(records) as port:
        yield judge


def test_only_a_trusted_sealers_results_are_given(judge):
    assert judge(SEALED) == ("pass", RECORDED)
    assert judge(seal(SEALED, "hop.example")) == ("pass", RECORDED)
    assert judge(seal(MAIL, "hop.example")) == ("pass", "")
    assert judge(MAIL) == ("none", "")
    assert judge(SEALED, trusted=()) == ("",)


@pytest.mark.parametrize(
    "changed",
    [
        SEALED + b"Pay here.\r\n",
        SEALED.replace(MAIL, MAIL.replace(b"tea", b"gin")),
        b"Subject: Pay\r\n" + SEALED,
    ],
    ids=["body", "subject", "second subject"],
)
def test_a_later_hop_cannot_swap_the_content(judge, changed):
    assert judge(seal(changed, "hop.example")) == ("pass", "")


BROKEN = {
    "changed body": SEALED + b"More.\r\n",
    "changed results": seal(SEALED.replace(b"dmarc=", b"dkim="), "hop.example"),
    "failed before": seal(SEALED, "hop.example", cv="fail"),
    "first says pass": seal(MAIL, "list.example", cv="pass"),
    "no key": seal(SEALED, "other.example"),
    "no seal": SEALED.partition(b"\r\n")[2],
    "second results": b"ARC-Authentication-Results: i=1; list.example; spf=pass\r\n" + SEALED,
    "repeated set": SEALED.removesuffix(MAIL) + SEALED,
    "junk": SEALED.replace(b"i=1; a=", b"\xff"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_chain_fails(judge, name):
    assert judge(BROKEN[name]) == ("fail", "")


def test_the_bound_on_sets(judge):
    raw = SEALED
    for _ in range(MAX_SETS - 1):
        raw = seal(raw, "hop.example")
    assert judge(raw) == ("pass", RECORDED)
    assert judge(seal(raw, "hop.example")) == ("fail", "")


def test_without_dns_nothing_is_believed():
    verified = verify(resolver_at(free_port()), SEALED, trusted_sealers=["list.example"])
    assert (outcomes(verified, "arc"), verified.sealed) == (["temperror"], "")
