"""Undo transfer encodings (RFC 2045 section 6) and charsets."""

import binascii
import codecs
import functools
import re
import string

import chardetng_py
import webencodings

DETECT_BYTES = 8 * 1024
# Padding in the middle of base64 is honoured this many times, and then ignored.
MAX_BASE64_RUNS = 200

# Where mail needs a wider codec than `webencodings` picks. The WHATWG Encoding standard reads
# GBK with the GB18030 decoder.
_CODEC_BY_NAME = {"gbk": "gb18030", "euc-jp": "euc_jis_2004", "iso-2022-jp": "iso2022_jp_ext"}
# The 7-bit charsets that mail clients read and browsers refuse, and the detector's name for Thai.
_CODEC_BY_LABEL = {
    "hz-gb-2312": "hz",
    "iso-2022-kr": "iso2022_kr",
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "cp874": "cp874",
}
_SAYS_NOTHING = ("us-ascii", "ascii")
_JIS_ESCAPES = (b"\x1b$B", b"\x1b$(Q"), (b"\x1b$@", b"\x1b$(Q"), (b"\x1b(J", b"\x1b(B")
_JIS_X_0213 = webencodings.Encoding("iso2022_jp_2004", codecs.lookup("iso2022_jp_2004"))
_ASCII, _NOT_ASCII = bytes(range(128)), bytes(range(128, 256))

_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
# What a mailing list appends: a rule, or prose after an empty line.
_FOOTER = re.compile(rb"\n(?:--|__|\r?\n[^\n :]*+[ :][^\r\n])")
# Prose that is taken for base64 decodes to random bytes, of which one in nine is a control.
_CONTROLS = bytes(byte < 32 and byte not in b"\t\n\r\x1b" for byte in range(256))
_TEXT_RUN_BYTES, _SHORT_TEXT_BYTES = 128, 24


@functools.lru_cache(maxsize=256)
def _encoding(label: str) -> webencodings.Encoding | None:
    known = webencodings.lookup(label)
    if codec := _CODEC_BY_LABEL.get(label) or (known and _CODEC_BY_NAME.get(known.name)):
        return webencodings.Encoding(codec, codecs.lookup(codec))
    return None if not known or known.name == "replacement" or label in _SAYS_NOTHING else known


def to_text(data: bytes, charset: str = "", detect_bytes: int = DETECT_BYTES) -> str:
    """Decode by the label, or by the detector where there is none. Never raises."""
    label = charset[:40].strip().lower() if charset else ""
    encoding = _encoding(label) if label else None
    if encoding is None:
        if data.isascii():
            return data.decode("ascii")
        detector = chardetng_py.EncodingDetector()
        start = max(len(data) - len(data.lstrip(_ASCII)) - 32, 0)
        detector.feed(data[start : start + detect_bytes], last=False)
        encoding = _encoding(detector.guess(tld=None, allow_utf8=True).lower())
    # Japanese clients put ①, ㈱ and ㎡ where JIS X 0208 has gaps. JIS X 0213 has them in the same
    # places, but its codec lacks half-width katakana.
    if encoding and encoding.name == "iso2022_jp_ext" and b"\x1b(I" not in data:
        encoding = _JIS_X_0213
        for old, new in _JIS_ESCAPES:
            data = data.replace(old, new)
    is_utf7 = "utf-7" in label
    text: str = webencodings.decode(
        data.translate(None, _NOT_ASCII) if is_utf7 else data, encoding
    )[0]
    # UTF-7 alone can spell half of a surrogate pair, which nothing downstream could encode.
    return text.encode(errors="replace").decode() if is_utf7 else text


def from_base64(data: bytes) -> bytes:
    """Decode what can be: stray bytes, missing padding and padding midway are all seen."""
    runs = data.translate(None, _NOT_BASE64).split(b"=", MAX_BASE64_RUNS)
    runs[-1] = runs[-1].replace(b"=", b"")
    whole = [run[:-1] if len(run) % 4 == 1 else run for run in runs if run]
    return b"".join([binascii.a2b_base64(run + b"==") for run in whole])


def from_transfer_encoding(body: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(body)
    return _from_base64_body(body) if encoding == "base64" else body


def _from_base64_body(body: bytes) -> bytes:
    """Clients ignore stray characters (RFC 2045 section 6.8), and so do we if that gives text.

    If it does not, the strays are text that was never encoded: a list's footer, or the whole body.
    """
    decoded = from_base64(body)
    if not body.translate(None, _BASE64 + b"\r\n"):
        return decoded
    footer = _FOOTER.search(body)
    encoded = body[: footer.start()] if footer else body
    if len(encoded.translate(None, _BASE64 + b"\r\n")) * 10 > len(encoded):
        is_raw_8_bit = len(body.translate(None, _ASCII)) > len(decoded) * 2
        return decoded if _holds_text(decoded, not is_raw_8_bit) else body
    start = from_base64(encoded) if footer else decoded
    return decoded if _holds_text(decoded[len(start) :], True) else start + body[len(encoded) :]


def _holds_text(data: bytes, may_be_short: bool) -> bool:
    controls = data.translate(_CONTROLS)
    is_all_text = may_be_short and len(data) >= _SHORT_TEXT_BYTES and 1 not in controls
    return is_all_text or bytes(_TEXT_RUN_BYTES) in controls
