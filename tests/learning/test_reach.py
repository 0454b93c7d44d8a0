"""Whose mail a correction counts for, and which message of a report is learned."""

import base64

import pytest

import filterlib
from compose import entity, multipart, plain
from lessons import WORK, campaign, newsletter
from servers.milter import Mta
from servers.postsift import in_thread, load

BOB, CAROL = "bob@example.org", "carol@example.org"
SIGNATURE = "\r\n\r\nIT Helpdesk\r\nQuillfeather Trading Ltd.\r\nExt. 8800, Room 402"
CUSTOMER = newsletter("tent", 40)


def from_it(subject, body, local="it"):
    sender = f'From: "IT Helpdesk" <{local}@quillfeather.example>'
    return plain(body + SIGNATURE, sender, f"Subject: {subject}")


FORGED = from_it("Your account", "Could you renew your password at https://sso.example.net/ today?")
GENUINE = from_it("Your account", "Could you renew your password at our desk today?")


def score(site, raw, user, *flags):
    return site.check(raw, "--user", user, *flags)["score"]


def test_a_users_ham_report_mends_that_users_mail_and_nobody_elses(site):
    later = newsletter("sleeping bag", 25)
    before = [site.score(raw) for raw in (CUSTOMER, later)]
    site.learn("ham", CUSTOMER, "--user", BOB)
    assert max(score(site, raw, BOB) for raw in (CUSTOMER, later)) < 5 <= min(before)
    assert [score(site, raw, CAROL) for raw in (CUSTOMER, later)] == before
    assert site.score(CUSTOMER) == before[0]


def test_reporting_a_forgery_leaves_the_genuine_sender_alone_for_the_others(site):
    colleague = from_it("Printers", "The new printer is in room 402.", "support")
    before = [site.score(raw) for raw in (GENUINE, colleague)]
    site.learn("spam", FORGED, "--user", BOB)
    assert score(site, FORGED, BOB) >= 5
    assert [score(site, raw, CAROL) for raw in (GENUINE, colleague)] == before


@pytest.mark.parametrize("sender", ["From: root", "From: <>", "X-No-From: 1"])
def test_senders_without_a_domain_are_not_different_domains(site, sender):
    raw = plain("Quenby will discuss the marmoset budget.", sender, "Subject: zorblat minutes")
    before = site.score(raw)
    site.learn("spam", raw, "--user", BOB)
    assert score(site, raw, CAROL) == before < 5 <= score(site, raw, BOB)


def test_a_campaign_from_changing_domains_is_caught_for_everyone(site):
    site.learn("spam", campaign(1), "--user", BOB)
    sibling = campaign(1, 2, "s@elsewhere.example")
    assert score(site, sibling, CAROL) >= 5
    (record,) = site.records("explain", "--json", site.file(sibling), "--user", CAROL)
    assert sum(f["weight"] for f in record["features"]) == pytest.approx(record["score"])
    site.learn("ham", sibling, "--user", CAROL)
    assert score(site, sibling, CAROL) < 5 <= score(site, sibling, BOB)
    site.learn("ham", sibling)
    assert score(site, sibling, "dana@example.org") < 5


def test_the_administrator_teaches_for_all_and_overrides_users(any_site):
    any_site.learn("ham", CUSTOMER, "--user", BOB)
    assert any_site.learn("ham", CUSTOMER) == "learned 1 as ham"
    assert score(any_site, CUSTOMER, CAROL) < 5
    assert any_site.learn("forget", CUSTOMER, "--user", CAROL).startswith("forgot 0")
    any_site.learn("spam", CUSTOMER, "--user", CAROL)
    assert score(any_site, CUSTOMER, BOB) < 5 <= score(any_site, CUSTOMER, CAROL)
    any_site.learn("forget", CUSTOMER)
    assert any_site.stored() == []


def test_a_user_takes_back_only_their_own_word(any_site):
    for user in BOB, CAROL:
        assert any_site.learn("ham", CUSTOMER, "--user", user) == "learned 1 as ham"
    any_site.learn("forget", CUSTOMER, "--user", CAROL)
    assert any_site.stored() == [(BOB, "ham")]


ALIASES = """\ufeff# aliases(5) and virtual(5)\r
Robert.Smith:  bob, "|/usr/bin/archive mail"\r
\r
sales@example.org  robert.smith@example.org,\r
    CAROL@example.org\r
everyone@example.org  sales@example.org eve@example.org\r
@old.example  @example.org\r
bob@other.example  eve\r
info: Robert Smith <bob>, carol (Sales)  # both\r
@third.example  eve\r
dana: dana, eve\r
loop: loop2\r
loop2: loop\r
"""


@pytest.mark.parametrize(
    ("recipients", "is_spam"),
    [
        ("Bob+shop@example.org", False),
        ("bob@example.org carol@example.org", False),
        ("bob@example.org eve@example.org", True),
        ("carol@example.net", True),
        ("robert.smith@example.org", False),
        ("sales@example.org", False),
        ("everyone@example.org", True),
        ("carol@old.example", False),
        ("bob@other.example", True),
        ("info@example.org", False),
        ("info@third.example", True),
        ("dana@example.org", True),
        ("loop@example.org", True),
    ],
)
def test_mail_is_cleared_only_if_all_who_get_it_agree(site, shipped, recipients, is_spam):
    site.file(ALIASES.encode(), "aliases")
    taught = [
        filterlib.Correction(filterlib.read(CUSTOMER), False, user, personal=True)
        for user in ("bob", CAROL, "dana")
    ]
    settings = load(site.folder, 'policy.alias_files = "aliases"', ["--milter", "127.0.0.1:0"])
    model = filterlib.adapt(shipped, taught)
    with in_thread(settings, model) as daemon, Mta(daemon.address("milter")) as mta:
        replies = b"".join(mta.filter(CUSTOMER, recipients=recipients.split()))
    assert (b"X-Spam-Flag" in replies) == is_spam


def test_a_published_model_keeps_its_learning_beside_local_corrections(site):
    site.learn("spam", campaign(1))
    site.learn("ham", CUSTOMER, "--user", BOB)
    model = "--model", site.folder / "published.model"
    site.say("corrections", "publish", "-o", model[1])
    site.say("corrections", "reset", "--yes")
    site.learn("spam", campaign(2))
    site.learn("spam", campaign(3), "--user", BOB)
    assert min(score(site, campaign(seed), BOB, *model) for seed in (1, 2, 3)) >= 5
    assert score(site, CUSTOMER, BOB, *model) < 5 <= score(site, CUSTOMER, CAROL, *model)


def test_a_mistake_is_judged_by_the_sites_threshold(site, monkeypatch):
    monkeypatch.setattr("postsift.store.corrections.MAX_CORRECTIONS", 1)
    lax = "--config", site.file(b"policy.tag_at = 100", "postsift.toml")
    site.learn("spam", CUSTOMER, *lax)  # missed under that threshold
    site.learn("ham", WORK, *lax)  # newer, but the model had it right
    assert [label for _, label in site.stored()] == ["spam"]


ANNA = "From: Anna <anna@example.org>"
NOTE = plain("Please block this.\r\n\r\nAnna Quillfeather\r\nExport Sales")
OWN_MAIL = plain("Can you send the list?\r\n\r\nAnna Quillfeather\r\nExport Sales", ANNA)


def forward(*attachments, boundary="cut", kind="mixed"):
    return multipart(kind, [NOTE, *attachments], ANNA, "Subject: FW: this", boundary=boundary)


def attached(raw):
    return entity(raw, "Content-Type: message/rfc822")


AS_FILE = entity(
    base64.encodebytes(campaign(1)),
    'Content-Type: application/octet-stream; name="Original.EML"',
    "Content-Transfer-Encoding: base64",
)


@pytest.mark.parametrize("flags", [(), ("--user", "anna@example.org"), ("--user", BOB)], ids=len)
@pytest.mark.parametrize(
    "report",
    [
        forward(attached(campaign(1))),
        forward(AS_FILE),
        forward(attached(forward(attached(campaign(1)), boundary="inner"))),
        forward(attached(campaign(1)), kind="report; report-type=feedback-report"),
        forward(attached(campaign(1)), kind="digest"),
    ],
    ids=["rfc822", "file", "twice", "abuse report", "digest"],
)
def test_the_attached_message_is_learned_and_not_its_reporter(site, report, flags):
    before = site.score(OWN_MAIL)
    assert site.learn("spam", report, *flags) == "learned 1 as spam"
    assert site.check(OWN_MAIL, *flags)["score"] == before
    assert "already known" in site.learn("spam", campaign(1), *flags)
    site.learn("forget", report, *flags)
    assert site.stored() == []


def test_each_of_several_attached_messages_is_learned(site):
    report = forward(*(attached(campaign(seed)) for seed in range(3)))
    assert site.learn("spam", report) == "learned 3 as spam"


@pytest.mark.parametrize("kind", ["report; report-type=delivery-status", "digest"])
def test_the_mail_inside_a_bounce_or_digest_is_not_what_was_reported(site, kind):
    site.learn("spam", multipart(kind, [attached(WORK)], "From: robot@example.net", "List-Id: <a>"))
    (record,) = site.records("corrections", "export")
    assert record["message"]["sender"][1] == "robot"


@pytest.mark.parametrize(
    ("subject", "quote"),
    [
        ("Fwd: prize", "You have won."),
        ("[EXTERNAL] WG: prize", "You have won."),
        ("转发：中奖", "您已中奖。"),
        ("is this spam?", "From: x@example.net\r\nSent: Monday\r\nSubject: prize\r\n\r\nYou won."),
        ("look", "Subject: prize\r\nDate: Monday\r\nFrom: x@example.net\r\n\r\nYou won."),
        ("Továbbítás: prize", "Feladó: x@example.net\r\nTárgy: prize\r\n\r\nYou won."),
        ("请看", "> 发件人：x@example.net\r\n> 日期：周一\r\n> 主　题：中奖\r\n\r\n您已中奖。"),
    ],
)
def test_an_inline_forward_is_refused_with_the_reason(site, subject, quote):
    report = plain(f"Please block.\r\n\r\n{quote}", ANNA, f"Subject: {subject}")
    for flags in ("--spam",), ("--ham",), ("--ham", "--user", "anna"), ("--spam", "--user", BOB):
        status, _, errors = site.run("learn", site.file(report), *flags)
        assert (status, site.stored()) == (2, [])
        assert "inline forward" in errors
    assert site.learn("spam", report, "--as-is") == "learned 1 as spam"


@pytest.mark.parametrize(
    ("content_type", "cause"),
    [
        ('application/vnd.ms-outlook; name="prize.msg"', "Outlook .msg"),
        ("application/ms-tnef", "winmail.dat"),
        ("message/feedback-report", "abuse report without the whole message"),
    ],
)
def test_a_report_whose_original_cannot_be_read_is_refused_by_name(site, content_type, cause):
    report = multipart("mixed", [NOTE, entity("x", f"Content-Type: {content_type}")], ANNA)
    assert cause in site.run("learn", "--spam", site.file(report))[2]


def test_spam_that_carries_an_innocent_message_is_learned_itself(site):
    head, _, body = CUSTOMER.partition(b"\r\nContent-Type")
    site.learn("spam", multipart("mixed", [b"Content-Type" + body, attached(WORK)], head))
    assert [r["message"]["sender"][1] for r in site.records("corrections", "export")] == ["deals"]


def test_a_customers_forward_that_went_to_junk_is_mended_by_one_move(site):
    raw = CUSTOMER.replace(b"Subject:", b"Subject: Fwd:")
    assert site.score(raw) >= 5
    site.learn("ham", raw, "--user", BOB)
    assert score(site, raw, BOB) < 5
    site.learn("ham", b"X-Spam-Flag: YES\r\n" + raw)
    assert site.score(raw) < 5


def test_the_reference_report_leaves_its_reporter_alone(site, reference):
    own = reference("cases/fraud/reporters-own-mail.eml").read_bytes()
    before = site.score(own)
    site.learn("spam", reference("cases/fraud/forwarded-report.eml").read_bytes())
    assert site.score(own) == pytest.approx(before, abs=0.1)
