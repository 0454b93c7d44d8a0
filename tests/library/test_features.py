import os
import subprocess
import sys

import pytest

from compose import entity, html, multipart, plain
from filterlib import load, read

RECIPE = load().features


def keys(raw):
    return set(RECIPE.extract(read(raw)).select().tolist())


def names(raw):
    return {term.name for term in RECIPE.describe(read(raw)).values()}


def named_keys(raw, *wanted):
    found = {term.name: key for key, term in RECIPE.describe(read(raw)).items()}
    return {found[name] for name in wanted}


def test_terms_come_in_one_order_in_every_process():
    """Sums in another order would differ in their last digits, and so would scores."""
    hosts = "bit.ly", "www.wikipedia.org", "tenant.blogspot.com", "www.mit.edu"
    links = "".join(f'<a href="https://{host}/a">here</a>' for host in hosts)
    raw = html(f"<form><input></form><svg></svg><marquee>{links}</marquee><iframe></iframe>")
    script = (
        "import sys, filterlib as f\n"
        "print(*f.load().features.extract(f.read(sys.stdin.buffer.read())).select())"
    )
    orders = {
        subprocess.check_output(
            [sys.executable, "-c", script], input=raw, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "123"
    }
    assert sum(name.startswith(("link: at", "link: on", "HTML: <")) for name in names(raw)) >= 8
    assert len(orders) == 1


def test_terms_are_named_as_they_stood_in_the_message():
    found = names(plain("代開增值稅發票 FREE offer!", "Subject: Hello", "From: Desk <a@b.example>"))
    assert {"發票", "增值税", "FREE", "FREE offer", "offer !", "shape: XXXX xxxxx"} <= found
    assert {"Subject: Hello", "Subject shape: Xxxxx", "From name: Desk"} <= found


@pytest.mark.parametrize(
    "disguised",
    [
        "代 开 发 票 cheap pills",
        "代*开*发_票 cheap pills",
        "代\u200b开\u200d发\ufeff票 ch\u200beap pi\u00adlls",
        "代開發票 ｃｈｅａｐ ＰＩＬＬＳ",
        "代开发票 сhеар ріlls",
        "代开发票 𝐜𝐡𝐞𝐚𝐩 pílls",
    ],
)
def test_disguise_leaves_the_words_and_their_pairs(disguised):
    wanted = named_keys(
        plain("代开发票 cheap pills"), "代开", "开发", "发票", "cheap", "cheap pills"
    )
    assert wanted <= keys(plain(disguised))


def test_no_term_can_tell_one_address_or_number_from_another():
    template = "Call {0} or write to {1}, or see https://example.org/u?{1}"
    first = plain(template.format("555-0100", "ann@one.example"), "From: ann@one.example")
    second = plain(template.format("555-0199", "bob.b@two.example"), "From: bob@two.example")
    assert keys(first) == keys(second)


@pytest.mark.parametrize(
    "subject",
    [
        "[EXTERNAL] Re: Your order",
        "[sales] [EXT]: Re: Your order",
        "Re: [External Sender] Your order",
        "【外部邮件】Re: Your order",
        "*EXTERNAL* Re: Your order",
        "Re: Your order [EXTERNAL]",
    ],
)
def test_a_tag_in_the_subject_changes_no_term(subject):
    assert keys(plain("Hello", f"Subject: {subject}")) == keys(
        plain("Hello", "Subject: Re: Your order")
    )


def test_a_subject_that_is_all_in_brackets_is_no_tag():
    assert "Subject: prize" in names(plain("Hello", "Subject: [Your prize]"))


def attached(name):
    part = entity("", f'Content-Disposition: attachment; filename="{name}"')
    return multipart("mixed", [plain("see attached"), part])


SHOP = "From: Shop <news@mail.shop.example.co.uk>"


@pytest.mark.parametrize(
    ("phrase", "present", "absent"),
    [
        (
            "link: elsewhere, shown as another site",
            html('<a href="https://evil.example/">www.bank.example</a>'),
            html('<a href="https://login.bank.example/">www.bank.example</a>'),
        ),
        (
            "links: none to the sender's domain",
            plain("https://other.co.uk/", SHOP),
            plain("https://www.example.co.uk/", SHOP),
        ),
        ("link: to an IP address", plain("http://192.0.2.1/a"), plain("http://a.example/1")),
        (
            "link: hides its host behind a login",
            plain("https://bank.example@evil.example/"),
            plain("https://bank.example/@page"),
        ),
        (
            "Reply-To: another domain",
            plain("", "From: a@one.example", "Reply-To: a@two.example"),
            plain("", "From: a@one.example", "Reply-To: b@one.example"),
        ),
        (
            "sender: name claims another domain",
            plain("", 'From: "help@example.com" <x@evil.example>'),
            plain("", 'From: "Example.com" <x@mail.example.com>'),
        ),
        (
            "sender: a well-known name on another's domain",
            plain("", "From: PayPal Support <help@billing-desk.example>"),
            plain("", "From: PayPal Support <help@mail.paypal.com>"),
        ),
        (
            "sender: at a well-known domain",
            plain("", "From: a@mail.debian.org"),
            plain("", "From: a@debian.org.example"),
        ),
        (
            "link: on open hosting",
            plain("https://sign-in.pages.dev/"),
            plain("https://www.youtube.com/"),
        ),
        (
            "sender: a domain of random letters",
            plain("", "From: a@xkqzvbt.example"),
            plain("", "From: a@hardware.example"),
        ),
        ("sender: under .top", plain("", "From: a@example.top"), plain("", "From: a@example.cn")),
        ("attachment: poses as a document", attached("bill.pdf.exe"), attached("bill.pdf")),
        ("attachment: can run code", attached("BILL.HTML"), attached("bill.xlsx")),
        (
            "HTML: images and hardly any text, with links",
            html('<a href="http://a.example"><img src=i></a>'),
            html('<a href="http://a.example"><img src=i></a>' + "word " * 40),
        ),
        (
            "HTML: more text hidden than shown",
            html(f"<p hidden>{'word ' * 200}<p>short"),
            html("<p hidden>a line for the preview<p>short"),
        ),
        ("contact handle", plain("加微信：ab１２３４５６"), plain("微信支付已到账")),
        ("disguise: invisible characters inside words", plain("pi\u200blls"), plain("a \u200b b")),
        ("disguise: look-alike letters inside words", plain("pаypal"), plain("привет, Ann")),
        (
            "disguise: Han characters set apart",
            plain("·".join("本公司代开各类发票")),
            plain("姓 名"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_evidence(phrase, present, absent):
    assert phrase in names(present)
    assert phrase not in names(absent)


def test_every_field_at_its_longest_still_fits_the_tokeniser():
    links = "".join(f'<a href="http://h{n}.example/{"p" * 500}">x</a>' for n in range(30))
    parts = [html(links + "word " * 9000), *[attached("n" * 400)] * 9]
    raw = multipart(
        "mixed", parts, f"Subject: {'s' * 9000}", f"From: {'f' * 9000} <a@b>", boundary="o"
    )
    assert "word word" in names(raw)
