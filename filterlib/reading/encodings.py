"""Undo transfer encodings (RFC 2045 section 6) and charsets."""

import binascii
import codecs
import functools
import re
import string

import chardetng_py
import webencodings

DETECT_BYTES = 32 * 1024

# Where mail needs a wider codec than `webencodings` picks. The WHATWG Encoding standard reads
# GBK with the GB18030 decoder.
_CODEC_BY_NAME = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}
# The 7-bit charsets that mail clients read and browsers refuse, and the detector's name for Thai.
_CODEC_BY_LABEL = {
    "hz-gb-2312": "hz",
    "iso-2022-kr": "iso2022_kr",
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "cp874": "cp874",
}
_SAYS_NOTHING = ("us-ascii", "ascii")
_ASCII = bytes(range(128))

_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
# What a mailing list appends: a rule, or prose after an empty line.
_FOOTER = re.compile(rb"\n(?:--|__|\r?\n[^\n :]*+[ :][^\r\n])")


@functools.lru_cache(maxsize=256)
def _encoding(label: str) -> webencodings.Encoding | None:
    known = webencodings.lookup(label)
    if codec := _CODEC_BY_LABEL.get(label) or (known and _CODEC_BY_NAME.get(known.name)):
        return webencodings.Encoding(codec, codecs.lookup(codec))
    return None if not known or known.name == "replacement" or label in _SAYS_NOTHING else known


def to_text(data: bytes, charset: str = "") -> str:
    """Decode by the label, or by the detector where there is none. Never raises."""
    label = charset[:40].strip().lower()
    encoding = _encoding(label)
    if encoding is None:
        if data.isascii():
            return data.decode("ascii")
        detector = chardetng_py.EncodingDetector()
        detector.feed(data[: len(data) - len(data.lstrip(_ASCII)) + DETECT_BYTES], last=False)
        encoding = _encoding(detector.guess(tld=None, allow_utf8=True).lower())
    text: str = webencodings.decode(data, encoding)[0]
    # UTF-7 alone can spell half of a surrogate pair, which nothing downstream could encode.
    return text.encode(errors="replace").decode() if "utf-7" in label else text


def from_base64(data: bytes) -> bytes:
    """Decode what can be: stray bytes, missing padding and padding midway are all seen."""
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )


def from_transfer_encoding(body: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(body)
    if encoding != "base64":
        return body
    footer = _FOOTER.search(body)
    end = footer.start() if footer else len(body)
    encoded = body[:end].strip()
    strays = len(encoded.translate(None, _BASE64 + b"\r\n"))
    if strays * 10 > len(encoded):  # Labelled base64, but sent as it stood.
        return body
    return from_base64(encoded) + body[end:]
