"""Find the address behind a link that a security gateway has rewritten.

Only a vendor's own hosts count. A gateway on its customer's host, as FortiMail often is, cannot
be told from a spammer's imitation, so its links are left as they are.
"""

import re
import string
from collections.abc import Callable
from urllib.parse import unquote

from .encodings import from_base64

MAX_DEPTH = 5  # Of gateways within gateways.
MAX_URL_CHARS = 8192  # What follows is not decoded. The target's host comes long before.

_Decoder = Callable[[str], str]  # From the path and query to the target, or to "".

_HOST = re.compile(r"[hH][tT][tT][pP][sS]?://([-.0-9A-Za-z]++)(?::[0-9]++)?(?=[/?])")
_WEB_SCHEME = re.compile(r"(https?|ftp):/{1,2}+(?=[^/])", re.IGNORECASE)
_BARE_HOST = re.compile(r"[\w-]++(?:\.[\w-]++)++(?::[0-9]++)?(?:[/?#]|\Z)")
_URLSAFE = str.maketrans("-_", "+/")
_PROOFPOINT_V2 = str.maketrans("-_", "%/")
_PROOFPOINT_MARK = re.compile(r"(\*(?:\*[-\w])?)", re.ASCII)
_RUN_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
_PROOFPOINT_RUNS = {"*": 1} | {f"**{digit}": run for run, digit in enumerate(_RUN_DIGITS, 2)}


def _raw_parameter(rest: str, name: str) -> str:
    query = "&" + rest.partition("#")[0].partition("?")[2].replace("&amp;", "&")
    return query.partition(f"&{name}=")[2].partition("&")[0]


def _parameter(name: str, path: str = "") -> _Decoder:
    """Make a decoder for links whose path starts with `path` and whose query holds the target."""
    return lambda rest: unquote(_raw_parameter(rest, name)) if rest.startswith(path) else ""


def _from_urlsafe_base64(text: str) -> bytes:
    return from_base64(text.partition("=")[0].translate(_URLSAFE).encode(errors="replace"))


def _proofpoint_v3(rest: str) -> str:
    """Decode `__URL__;CHARACTERS!`, where asterisks in URL stand for the base64 CHARACTERS."""
    url, found, tail = rest.rpartition("__;")
    if not found:
        return rest.rpartition("__")[0]
    pieces = _PROOFPOINT_MARK.split(url)
    runs = [_PROOFPOINT_RUNS[mark] for mark in pieces[1::2]]
    removed = _from_urlsafe_base64(tail.partition("!")[0])
    # Decoders disagree on whether a run counts bytes or characters. The total shows which.
    codec = "latin-1" if sum(runs) == len(removed) else "utf-8"
    characters = removed.decode(codec, "replace")
    target, position = [pieces[0].encode(errors="replace")], 0
    for run, piece in zip(runs, pieces[2::2], strict=True):
        target += (
            characters[position : position + run].encode(codec),
            piece.encode(errors="replace"),
        )
        position += run
    return b"".join(target).decode(errors="replace")


def _proofpoint(rest: str) -> str:
    if rest.startswith("/v3/__"):
        return _proofpoint_v3(rest.removeprefix("/v3/__"))
    if rest.startswith("/v2/url"):
        return unquote(_raw_parameter(rest, "u").translate(_PROOFPOINT_V2))
    return _parameter("u", "/v1/url")(rest)


def _check_point(rest: str) -> str:
    """Decode `/v2/REGION/___URL___.TOKEN`."""
    url = rest.partition("/___")[2].rpartition("___")[0]
    return unquote(url) if "%3a" in url[:8].lower() else url


def _cisco(rest: str) -> str:
    """Decode `/TOKEN/URL`."""
    return unquote(rest[1:].partition("/")[2])


def _sophos(rest: str) -> str:
    return _from_urlsafe_base64(_parameter("u")(rest)).decode(errors="replace")


def _mimecast(rest: str) -> str:
    """Mimecast keeps the address on its server, and shows only the domain."""
    domain = _parameter("domain", "/s/")(rest)
    return f"https://{domain.partition('/')[0]}/" if _BARE_HOST.match(domain) else ""


def _google(rest: str) -> str:
    if rest.startswith("/amp/s/"):
        return "https://" + rest.removeprefix("/amp/s/")
    return _parameter("q", "/url?")(rest) or _parameter("url", "/url?")(rest)


_GOOGLE_SUFFIXES = (
    "com ca ch de es fr it nl pl ru co.in co.jp co.kr co.uk com.au com.br com.hk com.sg com.tw"
)
# A leading dot stands for any subdomain. Vendors give each region or product its own.
_DECODERS: dict[str, _Decoder] = {
    ".safelinks.protection.outlook.com": _parameter("url"),
    ".safelinks.protection.office365.us": _parameter("url"),
    ".safelinks.protection.apps.mil": _parameter("url"),
    ".safelinks.protection.partner.outlook.cn": _parameter("url"),
    ".teams.cdn.office.net": _parameter("url", "/evergreen-assets/safelinks/"),
    "urldefense.com": _proofpoint,
    "urldefense.us": _proofpoint,
    "urldefense.proofpoint.com": _proofpoint,
    "linkprotect.cudasvc.com": _parameter("a", "/url"),  # Barracuda
    "secure-web.cisco.com": _cisco,
    ".protection.sophos.com": _sophos,
    ".trendmicro.com": _parameter("url", "/wis/clicktime/"),
    "protect.checkpoint.com": _check_point,
    "url.avanan.click": _check_point,
    "clicktime.symantec.com": _parameter("u"),
    "protect2.fireeye.com": _parameter("u"),  # Trellix
    ".fortimail.com": _parameter("url", "/fmlurlsvc"),
    "atpscan.global.hornetsecurity.com": _parameter("u"),
    ".mimecast.com": _mimecast,
    ".mimecastprotect.com": _mimecast,
    "antiphishing.vadesecure.com": _parameter("u"),
    "link.edgepilot.com": _parameter("u"),
    "linklock.titanhq.com": _parameter("url", "/analyse"),
    "scanmail.trustwave.com": _parameter("u"),
    "urlsand.esvalabs.com": _parameter("u"),  # Libraesva
    **{f"{www}google.{end}": _google for end in _GOOGLE_SUFFIXES.split() for www in ("", "www.")},
}
# The end of a host is enough to dismiss nearly every ordinary link.
_ENDING_CHARS = 9
_ENDINGS = frozenset(host[-_ENDING_CHARS:] for host in _DECODERS)
_MAX_LABELS = max(host.count(".") for host in _DECODERS)


def _decoder(host: str) -> _Decoder | None:
    labels = host.rsplit(".", _MAX_LABELS)
    parents = ("." + ".".join(labels[start:]) for start in range(len(labels) - 1))
    return _DECODERS.get(host) or next(filter(None, map(_DECODERS.get, parents)), None)


def _absolute(target: str) -> str:
    """Return the target as a URL, or "" if it is none. Gateways drop a slash or the scheme."""
    if scheme := _WEB_SCHEME.match(target):
        return f"{scheme[1]}://{target[scheme.end() :]}"
    return f"http://{target}" if _BARE_HOST.match(target) else ""


def _may_be_gateway(url: str) -> bool:
    at, end = len("https://"), min(len(url), MAX_URL_CHARS)
    while at < end and url[at] not in "/?:":
        at += 1
    return url[at - _ENDING_CHARS : at].lower() in _ENDINGS


def real_target(url: str, max_depth: int = MAX_DEPTH) -> str:
    """Return the address behind a gateway's link. Any other URL is returned unchanged."""
    if not (_may_be_gateway(url) and (host := _HOST.match(url))):
        return url
    decode = _decoder(host[1].lower())
    if not decode or not max_depth:
        return url
    target = _absolute(decode(url[host.end() : MAX_URL_CHARS]).strip())
    return real_target(target, max_depth - 1) if target else url
