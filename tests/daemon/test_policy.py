"""The verdict and its headers, under each setting of [policy]."""

import ipaddress

import pytest

from postsift.address import parse_ip
from postsift.envelope import Envelope, Trust
from postsift.scan.mail import Route
from postsift.scan.marking import marked_header, marks_for
from postsift.scan.scanner import Scanner
from servers.mail import CRASH, GTUBE, HAM, SPAM, TOO_DEEP, ObedientModel, message, parsed, scoring
from servers.postsift import load

MODEL = ObedientModel()
OVERRIDES = """
reject_at = 10
[policy.recipients]
"Sales@Example.org" = { tag_at = 8 }
"example.org" = { tag_at = 3, reject_at = 12 }
"keep@example.net" = { reject_at = "never" }
"lax@example.net" = { tag_at = 20 }
"""


@pytest.fixture
def policy(tmp_path):
    return lambda toml="": load(tmp_path, f"[policy]\n{toml}", ["--milter", "127.0.0.1:0"]).policy


def judge(model, raw, policy, envelope=None, **abilities):
    return (
        Scanner(model, policy).scan(raw, envelope or Envelope(), Route(**abilities), "REF").verdict
    )


def marked(raw, policy):
    header, end = marked_header(raw, marks_for(judge(MODEL, raw, policy), raw, policy))
    return header + raw[end:]


@pytest.mark.parametrize(
    ("recipients", "score", "action"),
    [
        ("", 4.99, "accept"),
        ("", 5, "tag"),
        ("", 9.99, "tag"),
        ("", 10, "reject"),
        ("bob@EXAMPLE.org", 3, "tag"),
        ("bob@example.org", 11, "tag"),
        ("sales+q1@example.org", 7, "accept"),
        ("sales@example.org", 11, "tag"),
        ("sales@example.org", 12, "reject"),
        ("lax@example.net", 15, "accept"),
        ("sales@example.org bob@example.org", 3, "tag"),
        ("bob@example.net bob@example.org", 11, "tag"),
        ("bob@example.net bob@example.org", 12, "reject"),
        ("bob@example.net keep@example.net", 999, "tag"),
        ("Postmaster", 999, "tag"),
        ("bob@example.net ABUSE+x@example.org", 999, "tag"),
        ("abuser@example.org", 999, "reject"),
    ],
)
def test_thresholds(policy, recipients, score, action):
    envelope = Envelope(recipients=recipients.split())
    assert judge(MODEL, scoring(score), policy(OVERRIDES), envelope).action == action


@pytest.mark.parametrize(
    ("toml", "abilities", "recipient", "action"),
    [
        ("", {}, "bob@example.org", "reject"),
        ("", {"can_refuse": False}, "bob@example.org", "tag"),
        ("", {}, "postmaster@example.org", "tag"),
        ("trial = true", {}, "bob@example.org", "tag"),
        ("quarantine = true", {}, "bob@example.org", "quarantine"),
        ("quarantine = true", {"can_quarantine": False}, "bob@example.org", "tag"),
        ('recipients."example.org".reject_at = "never"', {}, "bob@example.org", "tag"),
    ],
)
@pytest.mark.parametrize(
    ("raw", "asked"),
    [(TOO_DEEP, "reject_at = 10"), (message(sender="x@example.net"), "")],
    ids=["limit", "deny"],
)
def test_limits_and_the_deny_list_refuse_where_they_may(
    policy, toml, abilities, recipient, action, raw, asked
):
    rules = policy(f'deny = "example.net"\n{asked}\n{toml}')
    verdict = judge(MODEL, raw, rules, Envelope(recipients=[recipient]), **abilities)
    assert (verdict.action, verdict.spam) == (action, True)


@pytest.mark.parametrize("toml", ["", "quarantine = true", 'deny = "example.net"'])
@pytest.mark.parametrize("raw", [TOO_DEEP, b"X-Spam: No\r\n" * 1001 + HAM], ids=["deep", "fields"])
def test_mail_past_a_limit_is_only_tagged_until_a_site_asks_for_rejection(policy, toml, raw):
    verdict = judge(MODEL, raw, policy(toml))
    assert (verdict.action, verdict.reason) == ("tag", "limit")


@pytest.mark.parametrize(
    "value", [b"<a@bad.example>;", b'"x" <a@bad.example> y', b"a@bad.example (x"]
)
def test_a_malformed_from_does_not_slip_past_the_deny_list(policy, value):
    assert judge(MODEL, b"From: %s\r\n\r\nhi" % value, policy('deny = "bad.example"')).spam


def test_a_mapped_ipv4_entry_matches_that_client(policy):
    envelope = Envelope(client=ipaddress.ip_address("192.0.2.9"))
    assert judge(MODEL, HAM, policy('deny = "::ffff:192.0.2.9"'), envelope).spam


def test_forged_results_have_a_limit(policy):
    verdicts = [judge(MODEL, b"X-Spam: No\r\n" * n + HAM, policy()) for n in (1000, 1001)]
    assert [verdict.detail for verdict in verdicts] == ["", "more than 1000 X-Spam headers"]


@pytest.mark.parametrize("raw", [CRASH, scoring("nan")])
def test_a_failed_scan_is_not_spam_and_not_ham(policy, raw):
    verdict = judge(MODEL, raw, policy("reject_at = 5"))
    assert (verdict.action, verdict.score, verdict.spam) == ("unscanned", None, False)


def test_logged_in_users_are_skipped_unless_asked(policy):
    envelope = Envelope(login="bob")
    assert judge(MODEL, SPAM, policy(), envelope).action == "skip"
    assert judge(MODEL, SPAM, policy("scan_authenticated = true"), envelope).action == "tag"


LISTS = """
allow = ["192.0.2.0/24", "2001:DB8::/32", "198.51.100.1"]
deny = ["192.0.2.66", "198.51.100.0/24", "Example.NET", "mallory@example.com", "例子.example"]
"""


@pytest.mark.parametrize(
    ("client", "sender", "author", "reason"),
    [
        ("192.0.2.1", "a@example.net", "a@example.com", "allowed"),
        ("::ffff:192.0.2.1", "", "a@example.com", "allowed"),
        ("2001:db8::1", "", "a@example.com", "allowed"),
        ("198.51.100.1", "", "a@example.com", "allowed"),
        ("198.51.100.2", "", "a@example.com", "denied"),
        ("192.0.2.66", "", "a@example.com", "denied"),
        ("", "a@mail.example.net", "a@example.com", "denied"),
        ("", "a@xn--fsqu00a.example", "a@example.com", "denied"),
        ("", "", '"Doe, J" <MALLORY+x@example.com> (hi)', "denied"),
        ("", "a@notexample.net", '"mallory@example.com" <a@example.com>', "score"),
    ],
)
def test_lists(policy, client, sender, author, reason):
    envelope = Envelope(client=parse_ip(client), sender=sender)
    assert judge(MODEL, message(sender=author), policy(LISTS), envelope).reason == reason


VERIFIED = 'verifier = "MX.example.org"\nallow = ["example.com"]\ndeny = ["bad@example.com"]'
PASS = "mx.example.org; dkim=pass header.d=example.com"


@pytest.mark.parametrize(
    ("results", "author", "reason"),
    [
        ([PASS], "Billing <a@example.com>", "allowed"),
        ([PASS], "a@news.example.com", "allowed"),
        (["mx.example.org 1;\r\n\tDKIM=Pass (a (b); c) header.d=Example.com a.b=c"], "", "allowed"),
        (["mx.example.org; spf=pass smtp.mailfrom=bounce@example.com"], "", "allowed"),
        (['mx.example.org; dkim=fail; dmarc=pass header.from="example.com"'], "", "allowed"),
        (["mx.example.org; dkim=pass header.i=@example.com"], "", "allowed"),
        (["mx.example.org; dkim=pass header.i=news@example.com header.s=s"], "", "allowed"),
        (["mx.example.org/4F2A61C0; dkim=pass header.d=example.com"], "", "allowed"),
        (['"mx.example.org/4F2A61C0"; dkim/1=pass header.d=example.com'], "", "allowed"),
        (["mx.example.org; dkim (a) / 1 (b) = pass header.d = example.com"], "", "allowed"),
        (["mx.example.org; dmarc=none", "mx.example.org; spf=fail", PASS], "", "allowed"),
        (["other.example.org; dmarc=none", PASS], "", "allowed"),
        (["other.example.org; dkim=none", PASS], "", "gtube"),
        (["mx.example.org; dmarc=none (", PASS], "", "gtube"),
        (["mx.example.org; dmarc=none\r\nReceived: by mx", PASS], "", "gtube"),
        (["mx.example.org; dkim/2=pass header.d=example.com"], "", "gtube"),
        (["mx.example.org; dkim=pass header.i=@example.com header.d=x.test"], "", "gtube"),
        (["mx.example.org.test/1; dkim=pass header.d=example.com"], "", "gtube"),
        ([PASS], "bad@example.com", "denied"),
        ([], "", "gtube"),
        (["other.example.org; dkim=pass header.d=example.com"], "", "gtube"),
        (["mx.example.org; dkim=none", PASS], "", "gtube"),
        (
            ["mx.example.org; dkim=fail header.d=example.com; dkim=pass header.d=x.test"],
            "",
            "gtube",
        ),
        (["mx.example.org; dkim=pass header.d=ample.com"], "", "gtube"),
        (["mx.example.org; dkim=pass header.d=sub.example.com"], "", "gtube"),
        (["mx.example.org; dkim=fail (; dkim=pass header.d=example.com )"], "", "gtube"),
        (['mx.example.org; dkim=fail reason="; dkim=pass header.d=example.com "'], "", "gtube"),
        (['mx.example.org; dkim=fail a=";" dkim=pass header.d=example.com'], "", "gtube"),
        (['mx.example.org; spf=pass smtp.mailfrom="a@example.com"@x.test'], "", "gtube"),
        (["mx.example.org; spf=pass smtp.helo=example.com"], "", "gtube"),
        ([PASS], "a@example.com, b@x.test", "gtube"),
        ([PASS], "b@x.test, <a@example.com>", "gtube"),
        ([PASS], "a@example.com\r\nFrom: b@x.test", "gtube"),
        ([PASS], "a@example.com <b@x.test>", "gtube"),
    ],
)
def test_allowing_a_sender_needs_an_aligned_pass(policy, results, author, reason):
    headers = "".join(f"Authentication-Results: {result}\r\n" for result in results)
    raw = message(GTUBE, headers, sender=author or "a@example.com")
    envelope = Envelope(sender="a@example.com", trust=Trust.TOPMOST)
    verdict = judge(MODEL, raw, policy(VERIFIED), envelope)
    assert verdict.reason == reason
    assert reason != "gtube" or "example.com is on the allow list, but" in verdict.unverified


@pytest.mark.parametrize(
    ("results", "sender", "author", "reason"),
    [
        (PASS, "", "good@example.com", "allowed"),
        ("mx.example.org; dkim=none", "", "good@example.com", "denied"),
        ("mx.example.org; dkim=none", "", "a@news.example.com", "denied"),
        ("mx.example.org; dkim=none", "good@example.com", "a@example.net", "denied"),
    ],
)
def test_only_a_verified_allow_entry_lifts_a_deny_entry(policy, results, sender, author, reason):
    allow = 'allow = ["good@example.com", "news.example.com"]'
    rules = policy(f'verifier = "mx.example.org"\ndeny = "example.com"\n{allow}')
    raw = message(headers=f"Authentication-Results: {results}\r\n", sender=author)
    verdict = judge(MODEL, raw, rules, Envelope(sender=sender, trust=Trust.TOPMOST))
    assert (verdict.reason, bool(verdict.unverified)) == (reason, reason == "denied")


@pytest.mark.parametrize(
    ("score", "status", "stars"),
    [
        (4.96, "No, score=4.9", 4),
        (5, "Yes, score=5.0", 5),
        (-0.01, "No, score=0.0", 0),
        (6.99, "Yes, score=7.0", 7),
        (500, "Yes, score=500.0", 50),
    ],
)
def test_the_headers_never_contradict_themselves(policy, score, status, stars):
    arrived = parsed(marked(scoring(score), policy()))
    assert arrived["X-Spam-Status"].startswith(f"{status} required=5.0")
    assert arrived["X-Spam-Level"] == "*" * stars


@pytest.mark.parametrize("prefix", ["[SPAM]", "【垃圾邮件】", "é" * 19])
@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Hello", " Hello"),
        ("=?gb2312?B?t6LGsQ==?=", " 发票"),
        ("\r\n =?utf-8?Q?" + "a" * 60 + "?=\r\n =?utf-8?Q?b?=", " " + "a" * 60 + "b"),
        ("发票", " 发票"),
        ("", ""),
    ],
)
def test_the_subject_prefix_reads_right_and_is_never_doubled(policy, prefix, subject, text):
    rules = policy(f'subject_prefix = "{prefix}"')
    once = marked(message(GTUBE, subject=subject), rules)
    assert parsed(once).get_all("Subject") == [prefix + text]
    assert max(len(line) for line in once.split(b"\r\n") if not line.startswith(b"X")) <= 76
    assert marked(once, rules) == once


def test_the_subject_prefix_is_for_spam_only_and_needs_no_subject(policy):
    rules = policy('subject_prefix = "[SPAM]"')
    assert marked(HAM, rules).endswith(HAM)
    assert marked(SPAM, policy()).endswith(SPAM)
    assert parsed(marked(f"\r\nSubject: {GTUBE}\r\n".encode(), rules))["Subject"] == "[SPAM]"
    encoded = message(GTUBE, subject="Re: =?utf-8?B?W1NQQU1d?= hi")
    assert marked(encoded, rules).endswith(encoded)


def test_trial_mode_adds_one_header_and_touches_nothing_else(policy):
    raw = message(GTUBE, "X-Spam-Flag: NO\r\n")
    assert marked(b"X-Postsift: No\r\n" + raw, policy('trial = true\nsubject_prefix = "[S]"')) == (
        b"X-Postsift: Yes, score=1000.0 required=5.0 tests=GTUBE id=REF\r\n" + raw
    )
