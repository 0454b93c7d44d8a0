"""Evidence beside the words: who sends, where links lead, what is attached or hidden.

Each piece is a short phrase, which is both its term and its name in an explanation. None holds
an address, and none names the sender's domain.
"""

import functools
import re
from collections.abc import Iterator
from urllib.parse import unquote

from publicsuffixlist import PublicSuffixList

from filterlib.memo import memoised
from filterlib.reading.message import IN_ARCHIVE, Attachment, Message

LINKS_JUDGED = 40
# The words of this many links are read, from this many characters of each.
LINKS_READ, LINK_CHARS = 8, 100
HOST_CHARS, TARGET_CHARS = 253, 2000
ARCHIVED_FILES_JUDGED = 3

SUFFIXES = PublicSuffixList()
# Where a domain is registered says more about a corpus than about a sender: the old generic
# suffixes, those kept for examples (RFC 2606), and a country's own.
_ORDINARY_SUFFIX = re.compile(r"|com|net|org|example|invalid|test|(?:[a-z]{2,3}\.)?[a-z]{2}")
# Country codes that are sold, or were given away, to anyone.
_OPEN_SUFFIXES = frozenset("cc cf ga gq ml pw tk ws biz.id my.id".split())
FREE_MAIL = frozenset(
    "126 139 163 189 21cn aliyun aol foxmail gmail gmx googlemail hotmail icloud live "
    "mail msn naver outlook proton protonmail qq sina sohu tom yahoo yandex yeah zoho".split()
)
_SHORTENERS = frozenset(
    "bit.ly buff.ly cutt.ly dwz.cn goo.gl is.gd ow.ly rb.gy rebrand.ly shorturl.at t.cn "
    "t.co t.ly tiny.cc tinyurl.com url.cn".split()
)
# The start of a web address as browsers read it: any login, the host and any port.
_AUTHORITY = re.compile(r"(?i:https?):[/\\]*+([^/\\?#@\s]*+@)?([^/\\?#:\s]*+)(:\d++)?")
_SHOWN_HOST = re.compile(r"(?:https?://)?((?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,12})(?:[/?:]|$)")
_NAMED_HOST = re.compile(r"(?<![a-z0-9.-])(?:[a-z0-9-]{1,63}\.){1,8}(?:com|net|org|cn|gov|edu)\b")
_CARRIED_ADDRESS = re.compile(r"[\w.+-]++(?:@|%40).*")
_EXTENSION = re.compile(r"\.([a-z0-9]{1,5})$")
_WORD = re.compile(r"[a-z]{3,}")
_DOCUMENT_THEN_MORE = re.compile(r"[._ -](?:pdf|docx?|xlsx?|jpe?g)[._ ]*\.\w{1,5}$")
_RUNS_CODE = frozenset(
    "ace arj bat cab chm cmd com exe hta htm html img iso jar js lnk msi one pif r00 scr "
    "shtml svg uue vbs wsf xhtml".split()
)
# What comes before the number in a handle, as folded: in lower case, and with every space NUL.
_HANDLE = re.compile(
    r"(微信|薇信|威信|徽信|加微|加v|vx|wx|wechat|qq|扣扣|whatsapp|telegram|skype)"
    r"[号群同步\0:]{0,5}\+?[a-z]{0,12}\Z"
)
HANDLE_DIGITS, HANDLE_CHARS = 5, 26  # The digits that follow a match, and its greatest length.
# Not <font>, <style> or <table>: old corpora hold those mostly in spam, and all mail has them now.
_NOTABLE_TAGS = frozenset("area base form iframe input marquee object script svg".split())


@functools.lru_cache(maxsize=8192)
def _site(host: str) -> tuple[str, str]:
    """Split a host's registered domain into its owner's label and its public suffix."""
    owner, _, suffix = (SUFFIXES.privatesuffix(host) or host).partition(".")
    return owner, suffix


def site(host: str) -> tuple[str, str]:
    return _site(host[-HOST_CHARS:].lower())


def link_host(target: str) -> str:
    """The host of a web link as a browser would read it, or "" for any other link."""
    url = _AUTHORITY.match(target)
    return unquote(url[2].rpartition("@")[2][-3 * HOST_CHARS :]).lower().rstrip(".,") if url else ""


@memoised(512)
def _is_telling(suffix: str) -> bool:
    return suffix in _OPEN_SUFFIXES or not _ORDINARY_SUFFIX.fullmatch(suffix)


def occurs_in(words: list[str], text: str) -> bool:
    return len([word for word in words if word in text]) > 0


def _scale(count: int) -> str:
    for bound, name in (0, "0"), (1, "1"), (3, "2-3"), (9, "4-9"), (29, "10-29"):
        if count <= bound:
            return name
    return "30 or more"


class WebLink:
    """The parts of a link's target."""

    def __init__(self, target: str, authority: re.Match[str]) -> None:
        self._split(target, authority)

    def _split(self, target: str, authority: re.Match[str]) -> None:
        login, self.host, port = authority.groups()
        self.has_login, self.has_port = bool(login), bool(port)
        self.host_start, self.path_start = authority.start(2), authority.end()
        self.site = site(self.host.rstrip(".,"))
        self.path = target[self.path_start :].partition("?")[0].partition("#")[0]
        path_end = self.path_start + len(self.path)
        self.rest = target[path_end:].partition("\n")[0]  # The query and the fragment.


WebLinks = dict[str, WebLink]  # By target.


def of_sender(message: Message) -> Iterator[str]:
    name, local, domain = message.sender
    if not domain:
        return
    owner, suffix = site(domain)
    name = name[:200].lower()
    if owner in FREE_MAIL:
        yield "sender: at a free mail service"
    elif _is_telling(suffix):
        yield f"sender: under .{suffix}"
    if local in ("mailer-daemon", "postmaster"):
        yield "sender: a mail system"
        return
    if owner not in FREE_MAIL and (words := _WORD.findall(name)):
        if occurs_in(words, owner):
            yield "sender: name agrees with the domain"
        elif not occurs_in(words, local):
            yield "sender: name is unlike the address"
    if "." in name and any(site(host)[0] != owner for host in _NAMED_HOST.findall(name)):
        yield "sender: name claims another domain"
    if message.reply_to.domain and message.reply_to[1:] != (local, domain):
        reply_owner, _ = site(message.reply_to.domain)
        if reply_owner in FREE_MAIL:
            yield "Reply-To: another address, at a free mail service"
        elif reply_owner != "example":
            yield f"Reply-To: {'the same' if reply_owner == owner else 'another'} domain"


def web_links(message: Message) -> WebLinks:
    """Parse each distinct web address among the message's first links."""
    urls: WebLinks = {}
    for link in message.links[:LINKS_JUDGED]:
        target = link.target
        if target not in urls and (authority := _AUTHORITY.match(target, 0, TARGET_CHARS)):
            urls[target] = WebLink(target[:TARGET_CHARS], authority)
    return urls


def of_links(message: Message, urls: WebLinks) -> list[str]:
    found: list[str] = []
    if not urls:
        return found
    sender, _ = site(message.sender.domain)
    owners = set()
    for url in urls.values():
        owner, suffix = url.site
        if owner not in owners:
            owners.add(owner)
            if url.host.rstrip(".,").replace(".", "").isdigit():
                found.append("link: to an IP address")
            elif f"{owner}.{suffix}" in _SHORTENERS:
                found.append("link: through a shortener")
            elif owner != sender and _is_telling(suffix):
                found.append(f"link: elsewhere, under .{suffix}")
        where = "to the sender" if owner == sender else "elsewhere"
        if url.has_login:
            found.append("link: hides its host behind a login")
        if url.has_port:
            found.append("link: names a port")
        if "@" in url.rest or "%40" in url.rest:
            found.append(f"link: {where}, carrying a mail address")
        if url.rest.startswith("#"):
            found.append(f"link: {where}, with a fragment")
        if url.path.endswith((".php", ".html", ".htm", ".asp")):
            found.append(f"link: {where}, to a .{url.path.rpartition('.')[2]} page")
    for link in message.links[:LINKS_JUDGED]:
        text = link.text
        if "." in text and link.target in urls and (shown := _SHOWN_HOST.match(text[:300].lower())):
            url = urls[link.target]
            if site(shown[1])[0] != url.site[0]:
                where = "to the sender" if url.site[0] == sender else "elsewhere"
                found.append(f"link: {where}, shown as another site")
    found.append(f"sites linked: {_scale(len(owners))}")
    if message.sender.domain:
        share = "none" if sender not in owners else "all" if len(owners) == 1 else "some"
        found.append(f"links: {share} to the sender's domain")
    return found


def link_words(message: Message, urls: WebLinks) -> str:
    """The start of the first few links, for the tokeniser.

    Left out are the sender's own name, public suffixes, and any address that a link carries.
    """
    if not urls:
        return ""
    sender, _ = site(message.sender.domain)
    words: list[str] = []
    by_start = {link.target[:LINK_CHARS]: link.target for link in message.links[:LINKS_READ]}
    for start, target in by_start.items():
        if target in urls:
            url = urls[target]
            host = start[url.host_start : url.host_start + len(url.host)]
            owner, suffix = site(host)
            path = start[url.path_start : url.path_start + len(url.path) + len(url.rest)]
            host = "" if owner == sender else host.removesuffix(suffix)
            words += host, _without_carried_address(path)
    return " ".join(words)


def _without_carried_address(path: str) -> str:
    return _CARRIED_ADDRESS.sub("", path) if "@" in path or "%40" in path else path


def files(message: Message) -> list[Attachment]:
    """The attachments. A large archive, such as source code, is not judged by the names in it."""
    if not message.attachments:
        return []
    outside = [file for file in message.attachments if file.media_type != IN_ARCHIVE]
    is_large = len(message.attachments) - len(outside) > ARCHIVED_FILES_JUDGED
    return outside if is_large else message.attachments


def of_attachments(message: Message) -> Iterator[str]:
    for name, media_type in files(message):
        yield f"attachment: {media_type[:80]}"
        if extension := _EXTENSION.search(name := name.lower()):
            yield f"attachment: .{extension[1]}"
            if extension[1] in _RUNS_CODE:
                yield "attachment: can run code"
            if _DOCUMENT_THEN_MORE.search(name):
                yield "attachment: poses as a document"


def of_layout(message: Message) -> Iterator[str]:
    visible = len(message.text)
    for tag in sorted(_NOTABLE_TAGS & message.html_tags):
        yield f"HTML: <{tag}>"
    if message.html_tags:
        yield f"HTML images: {_scale(message.images)}"
    if message.images and visible < 100:
        yield f"HTML: images and hardly any text, {'with' if message.links else 'no'} links"
    # Honest mail hides a line for the inbox's preview, or a layout for other screens.
    if message.hidden_chars > max(400, visible):
        yield "HTML: more text hidden than shown"


def of_handles(before_numbers: list[str]) -> Iterator[str]:
    for text in before_numbers:
        if handle := _HANDLE.search(text):
            yield "contact handle"
            yield f"contact handle: {handle[1]}"
