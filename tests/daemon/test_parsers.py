"""The wire parsers give the same result however their input is split, and survive any input."""

import contextlib
import re
import zlib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from postsift.envelope import Trust
from postsift.headers import SPAM_FIELDS
from postsift.policy.authentication import Authentication
from postsift.policy.structured import author
from postsift.policy.verifier import recorded_results
from postsift.protocols.milter.session import MilterError, MilterSession
from postsift.protocols.smtp.client import XFORWARD_NAMES, attribute_commands, parse_attributes
from postsift.protocols.smtp.data import DataDecoder, stuffed
from postsift.protocols.smtp.paths import parse_path
from postsift.protocols.smtp.reply import RelayError, ReplyParser
from postsift.protocols.spamd.request import Request, RequestError
from postsift.protocols.spool import Spool, SpoolBudget
from postsift.scan.marking import Marks, marked_header
from servers.mail import message
from servers.milter import options, packet, transaction
from servers.spamd import request

steps = st.integers(1, 40)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=30).map(pieces[0][:0].join)


def split(data, step):
    return [data[i : i + step] for i in range(0, len(data), step)]


def spool():
    return Spool(10_000, SpoolBudget(0))


@given(made_of(b"\r", b"\n", b"\r\n", b".", b"\r\n.", b"a"), steps)
@example(b".\r\n", 1)
@example(b"a\r\n.\rb\n.\r\n", 1)
def test_data_is_decoded_as_a_line_by_line_reader_would(data, step):
    wire = data + b"\r\n.\r\nQUIT\r\n"
    lines = wire.split(b"\r\n")
    end = lines.index(b".")
    content = b"".join(line.removeprefix(b".") + b"\r\n" for line in lines[:end])
    decoder, decoded, chunks = DataDecoder(), b"", iter(split(wire, step))
    while decoder.rest is None:
        decoded += decoder.feed(next(chunks))
    assert decoded == re.sub(rb"\r\n|\r|\n", b"\r\n", content)
    assert decoder.rest + b"".join(chunks) == b"\r\n".join(lines[end + 1 :])


@given(made_of(b"\r\n", b".", b"a"), steps)
def test_every_leading_dot_is_doubled(content, step):
    assert b"".join(stuffed(split(content, step))) == re.sub(rb"(?m)^\.", b"..", content)


@given(steps)
def test_replies(step):
    parser, wire = ReplyParser(), b"250-a\r\n250-size 9\r\n250 \x1bb\r\n354\n4"
    replies = [reply for chunk in split(wire, step) for reply in parser.feed(chunk)]
    assert replies == [(250, [b"250-a", b"250-size 9", b"250 ?b"]), (354, [b"354"])]
    assert replies[0].extensions()[b"SIZE"] == [b"9"]


@pytest.mark.parametrize(
    "wire", [b"250-a\r\n550 b\r\n", b"250-a\r\n" * 10_000, b"2" * 70_000], ids=len
)
def test_endless_and_inconsistent_replies_are_refused(wire):
    with pytest.raises(RelayError):
        list(ReplyParser().feed(wire))


@given(made_of("<", ">", '"', "\\", "@", "%", "!", " ", ",", "a", "é", "@example.org", "\r"))
@example("<a@example.org>")
def test_a_path_is_relayed_as_it_came_and_ours_have_no_route(text):
    if path := parse_path("TO", f"TO:{text}"):
        assert path.line("RCPT") == f"RCPT TO:{text}".encode()
        assert "\r" not in text
        if path.is_within({"example.org"}):
            assert re.fullmatch(r"[^@%!]+@example\.org", path.address)


@given(st.dictionaries(st.sampled_from(XFORWARD_NAMES), st.text(max_size=40), min_size=1))
@example(dict.fromkeys(XFORWARD_NAMES, "+" * 160))
def test_attributes_survive_xtext_in_commands_that_fit(attributes):
    decoded = {}
    for line in attribute_commands(b"XFORWARD", attributes, [n.encode() for n in XFORWARD_NAMES]):
        assert re.fullmatch(rb"[ -~]{1,510}", line)
        decoded |= parse_attributes(line[9:].decode(), XFORWARD_NAMES)
    assert decoded == attributes


@given(steps, st.booleans())
def test_the_milter_rebuilds_the_message(step, space):
    raw = message(headers="X-Spam: a\r\n\tb\r\n")
    wire = [options(flags=0x100000 * space), *transaction(raw, space=space), packet(b"E")]
    session = MilterSession(spool, SPAM_FIELDS)
    results = [session.feed(chunk) for chunk in split(b"".join(wire), step)]
    [(envelope, spooled, forged)] = [found for _, found in results if found]
    assert (spooled.read(), forged) == (raw, [b"X-Spam"])
    assert (envelope.sender, envelope.recipients) == ("alice@example.com", ["bob@example.org"])
    assert b"".join(out for out, _ in results).count(b"\0\0\0\1c") == len(wire) - 2


@given(st.lists(st.tuples(st.sampled_from(b"ABCDHKLMNORTUz"), st.binary(max_size=14))))
def test_any_milter_packets_end_in_a_message_or_a_protocol_error(packets):
    wire = options() + b"".join(packet(bytes([letter]), data) for letter, data in packets)
    with contextlib.suppress(MilterError):
        assert MilterSession(spool, SPAM_FIELDS).feed(wire + packet(b"E"))[1]


@given(st.binary(max_size=200), steps, st.booleans())
def test_a_spamd_request_yields_its_message(body, step, compress):
    sent = (zlib.compress(body), "compress: zlib\r\n") if compress else (body,)
    parser = Request(spool())
    for chunk in split(request("CHECK", *sent), step):
        assert not parser.is_complete
        parser.feed(chunk)
    assert (parser.is_complete, parser.command, parser.spool.read()) == (True, "CHECK", body)


@given(made_of(b"\r\n", b"\n", b":", b"Content-length", b"Compress: zlib", b"3", b"\xff", b" "))
def test_any_spamd_request_ends_complete_or_in_a_protocol_error(rest):
    parser = Request(spool())
    with contextlib.suppress(RequestError):
        parser.feed(b"CHECK SPAMC/1.5\r\n" + rest)
        if not parser.is_complete:
            parser.feed(b"")
        assert parser.is_complete


FIELDS = [
    b"X-Spam: a\r\n",
    b"x-spam-b :\r\n c\r\n\td\r\n",
    b"X-Spamd: a\r\n",
    b"A:\r\n X-Spam: b\r\n",
]


@given(st.lists(st.sampled_from(FIELDS)))
def test_only_spam_fields_of_the_header_are_removed(fields):
    body = b"\r\nX-Spam: in the body\r\n"
    raw = b"".join(fields) + body
    header, end = marked_header(raw, Marks([], SPAM_FIELDS))
    assert header + raw[end:] == b"".join(f for f in fields if f in FIELDS[2:]) + body


@given(made_of("(", ")", '"', "\\", ";", "=", "<", ">", " ", "dkim=pass", "header.d", "a@b.test"))
def test_no_jumble_verifies_a_domain_that_it_does_not_name(text):
    raw = f"Authentication-Results: mx; {text}\r\nFrom: {text}\r\n\r\n".encode()
    assert author(raw).count("@") <= 1
    results = recorded_results(raw, "mx", Trust.TOPMOST).results
    assert not Authentication("a@example.com", results).is_verified
