"""A site's own rules, and the list entries of one recipient."""

import base64
import json
import random
import re
import signal
import unicodedata
from types import SimpleNamespace

import pytest

from compose import entity, html, with_file
from filterlib import Message
from postsift.cli import main
from postsift.errors import UsageError
from postsift.scan.checks.rules import _Texts
from servers.mail import PLAIN, message, parsed
from servers.postsift import as_command
from servers.spamd import exchange, request

ENCODED = "=?gb2312?b?" + base64.b64encode("代开发票".encode("gb2312")).decode() + "?="


def rule(keys, name="MINE", points=4):
    return f'[[policy.rules]]\nname = "{name}"\npoints = {points}\n{keys}\n'


@pytest.mark.parametrize(
    ("keys", "raw", "matches"),
    [
        ("subject = '(?i)gift ?card'", message(subject="A GIFT CARD"), True),
        ("subject = 'gift'", message("gift"), False),
        ("subject = '^代开发票$'", message(subject=ENCODED), True),
        ("body = 'gift card'", html("<p>gi<b>ft</b>\r\n ca&#x200b;rd"), True),
        (
            "body = 'gift'",
            entity(base64.b64encode(b"a gift"), "Content-Transfer-Encoding: base64"),
            True,
        ),
        ("body = 'gift'", with_file("note.txt", b"a gift for you"), True),
        (r"from = '@shop\.example$'", message(sender="Ann <Ann@Shop.example>"), True),
        ("from = '^代开'", message(sender=f"{ENCODED} <a@b.example>"), True),
        (
            r"link = '^https://evil\.example/'",
            html("<a href='https://evil.example/x'>Hi</a>"),
            True,
        ),
        (r"link = '//evil\.example/A'", html("<a href='https://%45VIL.example/A'>Hi</a>"), True),
        ("subject = '(?i)überweisung'", message(subject="U\u0308berweisung"), True),
        (r"from = '@shop\.example$'", message(sender='"a@shop.example" <a@b.example>'), False),
        ("body = '^Dear.{0,9}all .* end$'", message("Dear all " + "words " * 1000 + "end"), True),
        (r"attachment = '\.docx$'", with_file("a.docx"), True),
        ("header = '^X-Mailer: 代开'", message(headers=f"X-Mailer: {ENCODED}\r\n"), True),
        ("header.x-mailer = '^Bulk 2$'", message(headers="X-MAILER: Bulk\r\n 2\r\n"), True),
        ("header.x-mailer = 'patch'", message(), False),
        ("subject = 'patch'\nbody = 'meeting'", message(), True),
        ("subject = 'patch'\nbody = 'lottery'", message(), False),
        ("body = '(a+)+b'", message("a" * 30_000), False),
    ],
)
def test_matching(judge, keys, raw, matches):
    gain = judge(raw, rule(keys)).score - judge(raw).score
    assert gain == pytest.approx(4 * matches)


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (rule("body = '(open'", "BROKEN"), r"\(BROKEN\)\.body: .*missing \)"),
        (rule("body = 'a(?!b)'"), "no look-around"),
        (rule('body = "\\bgift"'), "single quotes"),
        (rule(r"body = '\pL{100}'"), "smaller pattern"),
        (rule("body = 'gift|'"), "does not match everything"),
        (rule("body = '/gift/i'"), "without slashes"),
        (rule("sbject = 'a'"), "did you mean subject"),
        (rule(""), "give a pattern"),
        (rule("body = 'a'") * 2, "another rule is named MINE"),
        (rule("body = 'a'", "SPF_FAIL"), "does not use itself"),
        (rule("body = 'a'", "two words"), "such as GIFT_CARD"),
        ("[[policy.rules]]\nname = 'A'\nbody = 'a'", "points is missing"),
    ],
)
def test_a_bad_rule_is_named(judge, toml, complaint):
    with pytest.raises(UsageError, match=complaint):
        judge(message(), toml)


def test_the_body_has_single_spaces_and_no_invisible_characters():
    chance = random.Random(0)
    for _ in range(2000):
        text = "".join(chance.choices("ae中😀\u0301 \t\n\x1c\xa0\u3000\xad\u200b\ufeff", k=6))
        text = text[: chance.randrange(7)]
        visible = unicodedata.normalize("NFC", re.sub("[\xad\u200b\ufeff]", "", text))
        mail = SimpleNamespace(raw=b"", message=Message(text=text))
        forms = dict.fromkeys([visible, text])
        assert _Texts(mail).of("body") == [" ".join(form.split()) for form in forms]


@pytest.mark.parametrize("hidden", "\xad\u034f\u061c\u180e\u200b\u202c\u2066\ufe0f\U000e0020")
def test_an_invisible_character_hides_a_word_in_no_field(judge, hidden):
    word = f"gi{hidden}ft"
    mails = {
        "subject": message(subject=word),
        "header": message(subject=word),
        "header.subject": message(subject=word),
        "from": message(sender=f"{word} <a@b.example>"),
        "body": html(f"<p>a gi&#{ord(hidden)};ft"),
        "link": html(f"<a href='https://gi&#{ord(hidden)};ft.example/'>here</a>"),
        "attachment": with_file(f"{word}.txt", b"words"),
    }
    found = {key: judge(raw, rule(f"{key} = 'gift'", "HIT")).symbols for key, raw in mails.items()}
    assert found == {key: ["HIT"] for key in mails}


@pytest.mark.parametrize("pattern", ["می\u200cخواهم", r"\x{200C}"])
def test_a_pattern_may_hold_an_invisible_character(judge, pattern):
    rules = rule(f"subject = '{pattern}'", "HIT")
    assert judge(message(subject="می\u200cخواهم"), rules).symbols == ["HIT"]
    assert judge(message(subject="میخواهم"), rules).symbols == []


def test_an_invisible_character_makes_an_address_another_one(judge):
    rules = rule(r"from = '@shop\.example'", "HIT")
    assert judge(message(sender="Ann <ann@sh\u200bop.example>"), rules).symbols == []


def test_matching_stops_when_its_time_is_up(judge, monkeypatch):
    monkeypatch.setattr("postsift.policy.rules.MAX_FIELD_SECONDS", -1)
    rules = rule("body = 'meet.{0,9}'", "SLOW") + rule("subject = 'patch'", "QUICK")
    assert judge(message(), rules).symbols == ["SLOW", "QUICK"]
    assert judge(message() + b" word" * 300, rules).symbols == ["QUICK", "RULES_CUT_SHORT"]


def test_rules_reload_and_many_names_still_make_a_valid_header(tmp_path):
    flags = "--spamd=127.0.0.1:0", "--metrics=127.0.0.1:0", "--workers=1"
    with as_command(tmp_path, *flags, toml="") as daemon:
        for toml, event in (
            ("".join(rule("body = 'meeting'", f"RULE_{n}", 0.1) for n in range(200)), "reloaded"),
            (rule("body = '('", "BROKEN"), "reload_refused"),
        ):
            (tmp_path / "postsift.toml").write_text(toml)
            daemon.process.send_signal(signal.SIGHUP)
            line = daemon.logged(event)
        assert "BROKEN" in line["reason"]
        marked = exchange(daemon.address("spamd"), request("PROCESS", message()))
        assert max(map(len, marked.splitlines())) < 998
        assert parsed(marked.partition(b"\r\n\r\n")[2])["X-Spam-Status"].count("RULE_") == 200
        assert daemon.metric("postsift_findings_total", name="RULE_199") == 1


def test_evaluate_shows_what_each_rule_would_hit(tmp_path, capsys):
    rules = rule("body = 'meeting'", "WIDE", 20) + rule("subject = 'prize'", "TRIAL", 0)
    (tmp_path / "site.toml").write_text(rules + rule("body = 'zebra'", "UNUSED"))
    (tmp_path / "ham").write_bytes(message())
    (tmp_path / "spam").write_bytes(message(subject="A prize"))
    paths = {"--config": "site.toml", "--ham": "ham", "--spam": "spam", "--report": "report"}
    command = ["evaluate", *(f"{flag}={tmp_path / name}" for flag, name in paths.items())]
    main([*command, "--json"])
    found = json.loads(capsys.readouterr().out)["rules"]
    assert {name: [*hits.values()][:4] for name, hits in found.items()} == {
        "WIDE": [1, 1, 1, 1],
        "TRIAL": [0, 1, 0, 0],
        "UNUSED": [0, 0, 0, 0],
    }
    main(command)
    assert "Ham that your rules match" in capsys.readouterr().out


PERSONAL = """
verifier = "mx"
deny = ["news.example"]
[policy.recipients]
"bob@example.org" = { allow = ["news.example"], deny = ["pest.example"] }
"example.net" = { deny = ["pest.example"] }
"""


@pytest.mark.parametrize(
    ("domain", "recipients", "reason"),
    [
        ("pest.example", "Bob+x@example.org", "denied"),
        ("pest.example", "bob@example.org eve@example.net", "denied"),
        ("pest.example", "ann@example.org", "score"),
        ("pest.example", "bob@example.org ann@example.org", "score"),
        ("news.example", "bob@example.org", "allowed"),
        ("news.example", "ann@example.org", "denied"),
        ("news.example", "bob@example.org ann@example.org", "score"),
    ],
)
def test_a_recipients_entries_count_for_that_recipient_alone(judge, domain, recipients, reason):
    proof = f"Authentication-Results: mx; dkim=pass header.d={domain}\r\n"
    raw = message(PLAIN, proof, sender=f"a@{domain}")
    assert judge(raw, PERSONAL, recipients=recipients.split()).reason == reason
