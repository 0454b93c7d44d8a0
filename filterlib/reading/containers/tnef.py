"""Read the body and the attachments of Outlook's winmail.dat ([MS-OXTNEF]).

The one library, `tnefparse`, was last released in 2021 and can spend 90 ms on 21 bytes, so no cap
on its input would bound it. A stream is a list of attributes, and some attributes hold a list of
MAPI properties. Checksums are ignored.
"""

import contextlib
import html
import re
import struct

from filterlib.reading.containers import TNEF_SIGNATURE, Contents, File, codepages

# A step is one attribute or value. Outlook writes about 100 for a message and 30 for a file.
MAX_STEPS, MAX_STEPS_PER_MIB = 3000, 2000
STEPS_PER_MESSAGE = 100
MAX_DEPTH = 3  # Of messages within messages.
MAX_BAD_TEXT_BYTES = 16 * 1024  # Of text that has bad bytes, which are slow to replace.
MAX_ESCAPED_CHARS = 32 * 1024

_ATTRIBUTE = struct.Struct("<xH2xI")  # The id and the length. Two checksum bytes follow the value.
_BODY, _DATA, _TITLE, _NEW_ATTACHMENT, _CODE_PAGE = 0x800C, 0x800F, 0x8010, 0x9002, 0x9007
_MESSAGE_PROPERTIES, _ATTACHMENT_PROPERTIES = 0x9003, 0x9005
# Property ids ([MS-OXPROPS]).
_PLAIN, _RTF, _HTML, _INTERNET_CODE_PAGE = 0x1000, 0x1009, 0x1013, 0x3FDE
_DISPLAY_NAME, _CONTENT, _SHORT_NAME, _LONG_NAME = 0x3001, 0x3701, 0x3704, 0x3707
_FIRST_NAMED = 0x8000
# Property types ([MS-OXCDATA] section 2.11.1). Every value is padded to four bytes.
_OBJECT, _STRING8, _UNICODE, _BINARY, _MULTIPLE = 0x0D, 0x1E, 0x1F, 0x102, 0x1000
_FIXED_BYTES = {1: 4, 2: 4, 3: 4, 4: 4, 5: 8, 6: 8, 7: 8, 10: 4, 11: 4, 20: 8, 64: 8, 72: 16}
_GUID_BYTES = 16

_Properties = dict[int, tuple[int, bytes]]  # The type and the value, by id.


def _search(data: bytes, *ids: int) -> _Properties:
    """Find properties by their id and a count of one value, where a walk cannot reach them."""
    found = {}
    for id_ in ids:
        pattern = re.escape(struct.pack("<HI", id_, 1)) + b"(?<=(..).{6})(....)"
        if hit := re.search(pattern, data, re.DOTALL):
            type_, length = struct.unpack("<HI", hit[1] + hit[2])
            found[id_] = type_, data[hit.end() : hit.end() + length]
    return found


class _Reader:
    """Read one stream and the messages embedded in it, within shared bounds."""

    def __init__(self, input_bytes: int) -> None:
        self.steps = MAX_STEPS + (MAX_STEPS_PER_MIB * input_bytes >> 20)
        self.bad_text_bytes = MAX_BAD_TEXT_BYTES
        self.rtf_share = 1.0
        self.complete = True
        self.missed_files = False
        self.files: list[File] = []
        self.bodies: list[Contents] = []

    def _spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise LookupError("too many attributes and properties")

    def _properties(self, data: bytes, found: _Properties) -> None:
        """Add a list of properties (section 2.1.3.4) to `found`."""
        at = 4
        for _ in range(struct.unpack_from("<I", data)[0]):
            type_, id_ = struct.unpack_from("<HH", data, at)
            at += 4
            if id_ >= _FIRST_NAMED:
                has_string_name, name_bytes = struct.unpack_from("<II", data, at + _GUID_BYTES)
                at += _GUID_BYTES + 8 + ((name_bytes + 3) & ~3 if has_string_name else 0)
            count, is_variable = 1, type_ & ~_MULTIPLE in (_OBJECT, _STRING8, _UNICODE, _BINARY)
            if is_variable or type_ & _MULTIPLE:
                (count,), at = struct.unpack_from("<I", data, at), at + 4
            self._spend(count or 1)
            for _ in range(count):
                if is_variable:
                    (length,), at = struct.unpack_from("<I", data, at), at + 4
                else:
                    length = _FIXED_BYTES[type_ & ~_MULTIPLE]
                found[id_] = type_, data[at : at + length]
                at += (length + 3) & ~3

    def message(self, data: bytes, depth: int = 0) -> None:
        codec, at = codepages.WESTERN, len(TNEF_SIGNATURE) + 2
        body: _Properties = {}
        attachments: list[_Properties] = [{}]
        try:
            while at + _ATTRIBUTE.size <= len(data):
                self._spend(1)
                id_, length = _ATTRIBUTE.unpack_from(data, at)
                start = at + _ATTRIBUTE.size
                value = data[start : start + length]
                if id_ == _CODE_PAGE:
                    codec = codepages.codec(int.from_bytes(value[:4], "little"))
                elif id_ == _BODY:
                    body.setdefault(_PLAIN, (_STRING8, value))
                elif id_ == _NEW_ATTACHMENT:
                    attachments.append({})
                elif id_ in (_TITLE, _DATA):
                    same_as = _SHORT_NAME if id_ == _TITLE else _CONTENT
                    attachments[-1].setdefault(same_as, (_STRING8, value))
                elif id_ in (_MESSAGE_PROPERTIES, _ATTACHMENT_PROPERTIES):
                    self._properties(value, body if id_ == _MESSAGE_PROPERTIES else attachments[-1])
                if len(value) < length:
                    raise LookupError("cut short")
                at = start + length + 2
        except (struct.error, LookupError):
            self.complete, self.missed_files = False, True
            if not depth:
                body = _search(data, _PLAIN, _RTF, _HTML) | body
                attachments.append(_search(data[at:], _LONG_NAME))
        self.bodies.append(self._body(body, codec))
        for attachment in filter(None, attachments):
            self._attachment(attachment, codec, depth)

    def _text(self, properties: _Properties, id_: int, codec: str) -> str:
        type_, value = properties.get(id_, (_STRING8, b""))
        codec = codepages.UTF16 if type_ == _UNICODE else codec
        with contextlib.suppress(UnicodeError):
            return value.decode(codec).rstrip("\0")
        kept = value[: self.bad_text_bytes]
        self.bad_text_bytes -= len(kept)
        self.complete &= kept == value
        return kept.decode(codec, "replace").rstrip("\0")

    def _body(self, body: _Properties, codec: str) -> Contents:
        """Choose as Outlook does: HTML before RTF, and RTF before plain text."""
        rich = Contents()
        if _HTML in body:
            code_page = int.from_bytes(body.get(_INTERNET_CODE_PAGE, (0, b""))[1][:4], "little")
            html_codec = codepages.codec(code_page, codec) if body[_HTML][0] == _BINARY else codec
            rich = Contents(html=self._text(body, _HTML, html_codec))
        elif _RTF in body:
            from filterlib.reading.containers import rtf

            rich, self.rtf_share = rtf.read(body[_RTF][1], self.rtf_share)
            self.complete &= rich.complete
        if rich.complete and rich.text.strip():
            return rich
        return rich._replace(text=max(self._text(body, _PLAIN, codec), rich.text, key=len))

    def _attachment(self, properties: _Properties, codec: str, depth: int) -> None:
        name = ""
        for id_ in _LONG_NAME, _SHORT_NAME, _DISPLAY_NAME:
            name = name or self._text(properties, id_, codec)
        type_, content = properties.get(_CONTENT, (_BINARY, b""))
        if type_ == _OBJECT:
            content = content[_GUID_BYTES:]
        if content.startswith(TNEF_SIGNATURE):
            # The name is the subject. Outlook adds the extension, so "example.com" is no program.
            self.files.append(File(f"{name}.msg" if type_ == _OBJECT else name))
            self.steps -= STEPS_PER_MESSAGE
            if depth < MAX_DEPTH and self.steps > 0:
                self.message(content, depth + 1)
            else:
                self.complete, self.missed_files = False, True
        elif name or content:
            self.files.append(File(name, content))


def read(data: bytes) -> Contents:
    """Return the body and the attachments, followed by those of embedded messages.

    Where there are both `text` and `html`, they are alternatives and a client shows `html`."""
    if not data.startswith(TNEF_SIGNATURE):
        return Contents(complete=False)
    reader = _Reader(len(data))
    reader.message(data)
    pages = [body.html for body in reader.bodies if body.html]
    if pages and (plain := "\n".join(body.text for body in reader.bodies if not body.html)):
        pages.append(f"<pre>{html.escape(plain[:MAX_ESCAPED_CHARS], quote=False)}</pre>")
        reader.complete &= len(plain) <= MAX_ESCAPED_CHARS
    text = "\n".join(body.text for body in reader.bodies if body.text)
    return Contents(
        text,
        "\n".join(pages),
        files=tuple(reader.files),
        complete=reader.complete,
        missed_files=reader.missed_files,
    )
