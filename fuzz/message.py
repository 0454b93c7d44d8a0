"""Any bytes are read, scored, marked and stored, or else refused with LimitError."""

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files

import filterlib
from postsift.envelope import Envelope, Trust
from postsift.headers import SPAM_FIELDS, header_end
from postsift.policy import Policy, Thresholds
from postsift.policy.lists import Lists
from postsift.scan.marking import marked_header, marks_for
from postsift.scan.scanner import Scanner
from postsift.store import content
from postsift.store.corrections import Label, Reporter
from postsift.store.reports import ReportReader
from postsift.verdict import Reason

_NESTED = b"""\
Authentication-Results: mx; dkim=pass (ok) header.d=example.com; dmarc=pass header.from=example.com
X-Spam-Flag: NO
From: =?gb2312?B?1cXI/Q==?= <a@example.com>
Reply-To: "B, b" <b@example.net> (b)
Subject: =?utf-8?Q?=E5=8F=91?=
 =?iso-2022-jp?B?GyRCJCIbKEI=?=
Content-Type: multipart/mixed; boundary="a"

--a
Content-Type: multipart/alternative; boundary=b

--b
Content-Type: text/plain; charset=utf-16
Content-Transfer-Encoding: base64

//5oAGkA
--b
Content-Type: text/html; charset=big5
Content-Transfer-Encoding: quoted-printable

<html><style>.a, #b{display:none} p{font-size:1e1px;color:rgb(1,2,3)}</style><meta charset=3Dgbk>=
<p class=a style="opacity:0.0">=A4=A4&#x41;</p><a href="http://[::1]:8/%41">https://xn--a.example</a>
<font color="#fff" size=1><img src="cid:1" width=1 alt=a></font>
--b--
--a
Content-Type: text/html; name=a.htm
Content-Disposition: attachment

<style>@media all{p>b[a~=b]:not(.c),#d{position:fixed;background:url(a) red}}</style>
<svg><title></a></title><![CDATA[a]]></svg><!--[if mso]><b>&#1;</b><![endif]-->
<p><b a=b id=d>a</b><bdo>b</bdo>
--a
Content-Type: text/calendar

BEGIN:VEVENT
DESCRIPTION;A="b":c\\n
 d
END:VEVENT
--a
Content-Type: text/plain; format=flowed; delsp=yes

https://urldefense.com/v3/__https://a.example/*__;Kw!!b$ a@b.example =
begin 644 a.txt
#86)C
`
end
--a
Content-Type: message/rfc822

Content-Disposition: attachment; filename*0*=utf-8''%E5; filename*1="a.zip"

--a--
"""
_SAMPLES = sorted((files("postsift.demo") / "samples").iterdir(), key=str)
SEEDS = [_NESTED, _NESTED.replace(b"\n", b"\r\n"), *(path.read_bytes() for path in _SAMPLES)]
WORDS = [
    *b"Content-Type: Content-Transfer-Encoding: Subject: From: X-Spam: boundary= charset=".split(),
    *b"multipart/digest message/rfc822 text/html base64 quoted-printable x-uuencode".split(),
    *b"utf-7 utf-16be utf-32 gb18030 hz-gb-2312 iso-2022-kr idna punycode unicode_escape".split(),
    *b"=? ?= ?B? ?Q? *0*= <!-- --> <![CDATA[ <?xml <style> <table> <svg> <base &#xD800;".split(),
    *b"@media !important font-size: color: background: height: rgba( hsl( calc( 1e999 nan".split(),
    *b"http:// www. xn-- %00 \xef\xbb\xbf \xff\xfe \xed\xa0\x80 \xf0\x9f\x98\x80".split(),
    b"\r\n\r\n",
    b"\r\n ",
]

# Everything is spam, so that every Subject is edited.
_POLICY = Policy(
    Thresholds(tag_at=-99),
    lists=Lists({"example.com": True, "example.invalid": False}),
    verifier="mx",
    subject_prefix="[垃圾]",
)


def _check(model: filterlib.Model, raw: bytes) -> None:
    with contextlib.suppress(filterlib.LimitError):
        filterlib.read(raw)
        score = model.classify(raw)
        assert math.isfinite(score)
        assert model.explain(raw).score == score
    with contextlib.suppress(filterlib.InputError):
        for submission in ReportReader(model, _POLICY, Label.SPAM, Reporter("", False)).read(raw):
            content.decode(submission.content)
    verdict = Scanner(model, _POLICY).scan_blocking(raw, Envelope(trust=Trust.TOPMOST)).verdict
    assert verdict.reason is not Reason.ERROR, verdict.detail
    marks = marks_for(verdict, raw, _POLICY)
    header, end = marked_header(raw, marks)
    marked = header + raw[end:]
    ours = [name for name, _ in marks.added if SPAM_FIELDS.is_named(name)]
    assert len(list(SPAM_FIELDS.find(marked, header_end(marked)))) == len(ours)


@contextlib.contextmanager
def target() -> Iterator[Callable[[bytes], None]]:
    yield partial(_check, filterlib.load())
