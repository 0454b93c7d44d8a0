"""Open containers as senders write them, and as senders break them."""

import base64
import binascii
import email
import io
import shutil
import struct
import subprocess
import sys
import zipfile

import compressed_rtf
import icalendar
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import wrappers as w
from bench.costly.containers import CASES
from filterlib.reading import containers
from filterlib.reading.containers import Contents, File, calendar, smime, tnef, uuencode, zip

READERS = {
    "calendar": lambda data: calendar.read(data, ""),
    "smime": smime.read,
    "tnef": tnef.read,
    "zip": zip.read,
    "": lambda data: uuencode.read(data.decode(errors="replace")),
}
ENTITY = b"Content-Type: text/plain\r\n\r\n" + b"Claim your prize.\r\n" * 600


def names(contents):
    return [file.name for file in contents.files]


def open_last_part(message):
    *_, part = email.message_from_bytes(message).walk()
    data = part.get_payload(decode=True)
    kind = containers.kind(part.get_content_type(), part.get_filename(""), data[:32])
    return READERS[kind](data)


@pytest.mark.parametrize(
    ("media_type", "name", "start", "kind"),
    [
        ("Text/Calendar", "", b"", "calendar"),
        ("application/octet-stream", "Invite.ICS", b"", "calendar"),
        ("text/plain", "invite.ics", b"\xef\xbb\xbfBEGIN:VCALENDAR", "calendar"),
        ("text/plain", "invite.ics", b"Dear friend", ""),
        ("text/html", "winmail.dat", b"<p>", ""),
        ("application/octet-stream", "WINMAIL.DAT", b"", "tnef"),
        ("application/octet-stream", "ATT0001.dat", containers.TNEF_SIGNATURE, "tnef"),
        ("application/octet-stream", "smime.p7m", b"0", "smime"),
        ("application/x-pkcs7-mime", "", b"0", "smime"),
        ("application/pkcs7-mime", "invoice.pdf.p7m", b"0", ""),
        ("application/pkcs7-signature", "smime.p7s", b"0", ""),
        ("application/pdf", "order.zip. ", b"PK\3\4", "zip"),
        ("application/x-zip-compressed", "", b"PK\3\4", "zip"),
        ("application/zip", "report.docx", b"PK\3\4", ""),
        ("application/octet-stream", "zip", b"", ""),
    ],
)
def test_kind(media_type, name, start, kind):
    assert containers.kind(media_type, name, start) == kind


def test_libraries_are_imported_only_on_demand():
    script = (
        "import sys; from filterlib.reading.containers import preload, tnef;"
        "print('striprtf' in sys.modules); preload(); print('striprtf' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("wrapped/spam-calendar-only", "$2,500,000 in our international"),
        ("wrapped/spam-smime-opaque-signed", "international lottery"),
        ("wrapped/spam-tnef-body", "international lottery"),
        ("wrapped/spam-tnef-hides-exe-name", "Invoice.pdf.exe"),
        ("wrapped/spam-uuencode-hides-exe-name", "Invoice.pdf.exe"),
        ("fraud/attachment-zip", "PO-4471.pdf.exe"),
    ],
)
def test_the_reference_cases(reference, case, expected):
    contents = open_last_part(reference(f"cases/{case}.eml").read_bytes())
    assert expected in repr(contents)
    assert contents.complete


@pytest.mark.parametrize("case", CASES)
def test_costly_input_gives_bounded_output(case):
    message = CASES[case](2**17)
    contents = open_last_part(message)
    assert len(contents.text) + len(contents.html) + len(contents.mime) <= len(message)


# Calendars


def read_calendar(text):
    return calendar.read(text.encode(), "")


def event(*lines):
    return "\r\n".join(["BEGIN:VCALENDAR", "BEGIN:VEVENT", *lines, "END:VEVENT", "END:VCALENDAR"])


INVITATION = event(
    "SUMMARY;LANGUAGE=zh-CN:周会",
    'description;ALTREP="cid:a;b":One\\, two\\;\\Nthree C:\\\\new fol',
    "\tded",
    "BEGIN:VALARM",
    "DESCRIPTION:REMINDER",
    "END:VALARM",
    "LOCATION:Room 4",
    "URL:https://example.org/a",
    "COMMENT:Bring tea",
    "X-ALT-DESC;FMTTYPE=text/html:<p>One\\, two</p>",
    "ATTACH;ENCODING=BASE64;VALUE=BINARY;X-FILENAME=a.html:PHA+aGk=",
    'ATTACH;FILENAME="b; c.exe":cid:1',
    "ATTACH:https://example.org/d%20e.pdf?x",
    "ATTACH:https://example.com",
)


@pytest.mark.parametrize("line_end", ["\r\n", "\n", "\r", "\r\r\n"])
def test_an_invitation(line_end):
    assert read_calendar("\ufeff" + INVITATION.replace("\r\n", line_end)) == Contents(
        title="周会",
        text="One, two;\nthree C:\\new folded\nRoom 4\nhttps://example.org/a\nBring tea\n"
        "https://example.org/d%20e.pdf?x\nhttps://example.com",
        html="<p>One, two</p>",
        files=(File("a.html", b"<p>hi"), File("b; c.exe"), File("d e.pdf")),
    )


@given(st.text('ab n,;:\\\n"中', max_size=200))
def test_a_description_written_by_icalendar_reads_back(text):
    written = icalendar.Event()
    written.add("description", text)
    assert read_calendar(written.to_ical().decode()).text == text.strip()


def test_every_event_is_read_and_repeats_are_not_doubled():
    first, second = event("SUMMARY:A", "DESCRIPTION:one"), event("SUMMARY:B", "DESCRIPTION:two")
    contents = read_calendar(f"{first}\n{first}\n{second.replace('VEVENT', 'VTODO')}")
    assert (contents.title, contents.text) == ("A", "one\nB\ntwo")


@pytest.mark.parametrize(
    "text",
    [
        "DESCRIPTION:发票",
        event("no colon here", 'DESCRIPTION;X="unclosed:发票'),
        event("DESCRIPTION;CHARSET=GBK;ENCODING=QUOTED-PRINTABLE:=B7=A2=", "=C6=B1"),
        event('DESCRIPTION;ALTREP="data:text/html,' + "%20" * 9000 + '":发票'),
        event(*["X-JUNK:1"] * 9000, "DESCRIPTION:发票"),
    ],
    ids=["bare", "quote", "vCalendar", "Thunderbird", "junk"],
)
def test_sloppy_and_padded_calendars(text):
    assert read_calendar(text) == Contents("发票")


def test_a_description_in_html_is_html():
    assert read_calendar(event("DESCRIPTION:a<br>b")) == Contents(html="a<br>b")


def test_a_fold_within_a_character_is_undone_before_decoding():
    assert calendar.read(b"SUMMARY:\xe4\xb8\r\n \xad", "utf-8").title == "中"
    assert calendar.read(b"SUMMARY:\xd5\r\n \\n", "gbk").title == "誠n"


def test_short_descriptions_do_not_push_out_a_long_one():
    assert read_calendar(event(*["DESCRIPTION:"] * calendar.MAX_LINES)).complete
    contents = read_calendar(event(*["DESCRIPTION:"] * 9000, "DESCRIPTION:" + "prize" * 20))
    assert contents == Contents("prize" * 20, complete=False)


@pytest.mark.parametrize("excess", [0, 1])
def test_the_bound_on_escapes_leaves_room_for_later_values(excess):
    contents = read_calendar(
        event("COMMENT:" + "\\," * (calendar.MAX_SLOW_BYTES + excess), "URL:a")
    )
    assert contents.text.endswith(",\na")
    assert contents.complete == (not excess)


def test_a_large_recurring_meeting():
    zone = "BEGIN:VTIMEZONE\r\nTZID:China Standard Time\r\nEND:VTIMEZONE\r\n"
    people = [f'ATTENDEE;CN="Li, {n}";RSVP=TRUE:mailto:{n}@example.org' for n in range(500)]
    page = "<p>议程</p>" + "<p class=MsoNormal>Agenda</p>" * 4000
    meeting = event(*people, "SUMMARY:周会", "DESCRIPTION:议程", f"X-ALT-DESC:{page}")
    assert read_calendar(zone + f"{meeting}\r\n" * 20) == Contents("议程", page, title="周会")


# S/MIME


@pytest.fixture(scope="module")
def openssl(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("smime")

    def run(command):
        arguments = ["openssl", *command.split()]
        return subprocess.run(
            arguments, input=ENTITY, cwd=folder, capture_output=True, check=True
        ).stdout

    run("req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert")
    return run


@pytest.mark.parametrize(
    ("command", "mime"),
    [
        ("smime -sign -signer cert -inkey key -outform DER -nodetach", ENTITY),
        ("smime -sign -signer cert -inkey key -outform DER -nodetach -stream", ENTITY),
        ("smime -sign -signer cert -inkey key -outform DER", b""),
        ("smime -encrypt -aes128 -outform DER cert", b""),
        ("crl2pkcs7 -nocrl -certfile cert -outform DER", b""),
    ],
    ids=["DER", "BER", "detached", "encrypted", "certificates"],
)
def test_what_openssl_writes(openssl, command, mime):
    assert smime.read(openssl(command)) == Contents(mime=mime)


def test_chunks_may_nest():
    chunks = b"\x24\x80\4\1a\x24\6\4\1b\4\1c\x24\x80\4\0\4\x82\0\1d\0\0\0\0"
    assert smime.read(w.signed(chunks, algorithms=b"\x30\x80\5\0\0\0")) == Contents(mime=b"abcd")


def test_a_streamed_entity_of_several_megabytes():
    chunks = (b"\4\x82\3\xe8" + b"a" * 1000) * 8000
    assert smime.read(w.signed(b"\x24\x80" + chunks + b"\0\0")) == Contents(mime=b"a" * 8_000_000)


def test_signed_data_that_is_cut_short_gives_its_start():
    data = w.signed(b"\4\5hello\4\6 world")
    assert smime.read(data[: data.index(b" world")]) == Contents(mime=b"hello", complete=False)


def test_the_bound_on_chunks():
    assert smime.read(w.signed(b"\4\1a" * smime.MAX_ELEMENTS)).complete
    contents = smime.read(w.signed(b"\4\1a" * 2 * smime.MAX_ELEMENTS))
    assert contents.mime.startswith(b"a" * smime.MAX_ELEMENTS)
    assert not contents.complete


# TNEF and RTF

GBK = w.attribute(w.CODE_PAGE, struct.pack("<II", 936, 0))
PROGRAM = w.attachment(w.mapi(w.LONG_NAME, "发票.pdf.exe"), title=b"PDF~1.EXE", data=b"MZ\0")
WINMAIL = w.tnef(w.properties(w.mapi(w.PLAIN, "hello")), PROGRAM)


def read_rtf(source):
    value = compressed_rtf.compress(source)
    return tnef.read(w.tnef(w.properties(w.mapi(w.RTF, value[:12] + b"bad!" + value[16:]))))


def test_a_body_and_an_attachment():
    assert tnef.read(WINMAIL) == Contents("hello", files=(File("发票.pdf.exe", b"MZ\0"),))


def test_code_pages():
    stream = w.tnef(
        GBK,
        w.attribute(w.BODY, "代开\0".encode("gbk")),
        w.properties(w.mapi(w.HTML, "<p>發票".encode("big5")), w.mapi(w.INTERNET_CODE_PAGE, 950)),
        w.attachment(title="合同.doc".encode("gbk")),
    )
    assert tnef.read(stream) == Contents("代开", "<p>發票", files=(File("合同.doc"),))


def test_a_bad_byte_costs_one_character():
    body = w.attribute(w.BODY, b"\xff" + "中".encode("gbk") * 5000)
    assert tnef.read(w.tnef(GBK, body)) == Contents("\ufffd" + "中" * 5000)


def test_named_and_multiple_properties_are_stepped_over():
    named = struct.pack("<I16xII8sI", 0x80010003, 1, 6, "ab".encode("utf-16-le"), 7)
    multiple = struct.pack("<III4sI4s", 0x0001101E, 2, 1, b"a", 3, b"bc")
    assert tnef.read(w.tnef(w.properties(named, multiple, w.mapi(w.PLAIN, "hi")))) == Contents("hi")


def test_an_embedded_message_is_opened():
    stream = w.tnef(w.properties(w.mapi(w.HTML, b"<p>See")), w.embedded("example.com", WINMAIL))
    contents = tnef.read(stream)
    assert names(contents) == ["example.com.msg", "发票.pdf.exe"]
    assert (contents.text, contents.html) == ("hello", "<p>See\n<pre>hello</pre>")


@pytest.mark.parametrize("excess", [0, 1])
def test_the_bound_on_embedding(excess):
    stream = WINMAIL
    for _ in range(tnef.MAX_DEPTH + excess):
        stream = w.tnef(w.embedded("Fw", stream))
    contents = tnef.read(stream)
    assert (contents.text, contents.complete) == (("", False) if excess else ("hello", True))


@pytest.mark.parametrize(
    ("before", "junk"),
    [
        (w.attribute(w.PRIORITY) * 9000, []),
        (b"damaged bytes", []),
        (b"", [w.mapi(w.IMPORTANCE, 1)] * 9000),
        (b"", [w.mapi(0x00010999, 1)]),
    ],
    ids=["attributes", "damage", "properties", "unknown type"],
)
def test_padding_and_damage_hide_neither_body_nor_names(before, junk):
    contents = tnef.read(w.tnef(before, w.properties(*junk, w.mapi(w.PLAIN, "hello")), PROGRAM))
    assert (contents.text, names(contents), contents.complete) == ("hello", ["发票.pdf.exe"], False)


def test_a_big_attachment_first_hides_nothing():
    big = w.attachment(title=b"a.bin", data=bytes(2**22))
    contents = tnef.read(w.tnef(big, WINMAIL[6:]))
    assert (contents.text, names(contents)) == ("hello", ["a.bin", "发票.pdf.exe"])


def test_a_decompression_bomb_hides_no_names():
    bomb = w.rtf_value(b"\0{{{{{{{{" + (b"\xff" + b"\x0c\xff" * 8) * 9000, b"LZFu")
    contents = tnef.read(w.tnef(w.properties(w.mapi(w.RTF, bomb)), PROGRAM))
    assert (names(contents), contents.complete) == (["发票.pdf.exe"], False)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (rb"{\fonttbl{\f0 Arial;}}{\*\generator X;}\pard\b a=3D\b0  b\par c\{\}", "a=3D b\nc{}"),
        (rb"\ansicpg936 \'b7\'a2" + b"\r\n" + rb"\'c6\'b1\'d5\\", "发票誠"),
        (rb"{\fonttbl{\f1\fcharset134 S;}}\'e9{\f1\'d6\'d0}\'e9", "é中é"),
        (rb"\u21457?\uc2\u31080\'c6\'b1x\uc0\u-10179\u-8704 y", "发票x😀y"),
        (rb"a{\*\unknown \}}b", "ab"),
        (rb"a{\pict\wmetafile8 " + b"0f" * 300 + b"}c", "ac"),
        (
            rb'{\field{\*\fldinst{HYPERLINK "http://a.example/"}}{\fldrslt{here}}}',
            "\t<http://a.example/> here",
        ),
    ],
)
def test_rtf_text(source, text):
    assert read_rtf(rb"{\rtf1\ansi " + source + b"}") == Contents(text)


def test_html_within_rtf():
    source = (
        rb"{\rtf1\ansi\ansicpg936\fromhtml1{\*\htmltag64 <p>}\htmlrtf {\b\htmlrtf0 \'d6\'d0"
        rb'{\*\mhtmltag84 <img src="x">}{\*\htmltag84 &lt;}\htmlrtf <\par}\htmlrtf0'
        rb"{\*\htmltag72 </p>}}"
    )
    assert read_rtf(source) == Contents(html="<p>中&lt;</p>")


def test_rtf_longer_than_the_dictionary():
    text = " ".join(f"word{number % 97}" for number in range(700)) + "a" * 50
    assert read_rtf(b"{\\rtf1 %b}" % text.encode()) == Contents(text)


def test_formatting_does_not_count_against_the_bound_on_text():
    source = rb"{\rtf1 " + rb"\ltrch\fcs0\insrsid1234 " * 3000 + b"prize}"
    assert tnef.read(w.tnef(w.properties(w.mapi(w.RTF, w.rtf_value(source))))) == Contents("prize")


def test_a_long_run_of_escapes_keeps_its_characters_whole():
    value = w.rtf_value(rb"{\rtf1\ansicpg936 a" + rb"\'d6\'d0" * 2000 + b"}")
    assert tnef.read(w.tnef(w.properties(w.mapi(w.RTF, value)))) == Contents("a" + "中" * 2000)


# uuencode


def uuencoded(data, backtick=True):
    chunks = [data[start : start + 45] for start in range(0, len(data), 45)]
    lines = b"".join(binascii.b2a_uu(chunk, backtick=backtick) for chunk in [*chunks, b""])
    return f"begin 644 my file.exe\n{lines.decode()}end\n"


@given(st.binary(max_size=200), st.sampled_from(["\n", "\r\n"]), st.integers(0, 2))
def test_blocks_are_taken_out_of_the_text(data, line_end, style):
    block = [
        uuencoded(data),
        uuencoded(data, backtick=False),
        f"begin-base64 644 my file.exe\n{base64.encodebytes(data).decode()}====\n",
    ][style]
    contents = uuencode.read(f"{block}between\n{block}{block}after".replace("\n", line_end))
    assert contents == Contents(f"between{line_end}after", files=(File("my file.exe", data),) * 3)


def test_trailing_spaces_may_have_been_stripped():
    data = b"MZ" * 30 + bytes(100)
    lines = uuencoded(data, backtick=False).splitlines()
    assert uuencode.read("\n".join(map(str.rstrip, lines))).files == (File("my file.exe", data),)


def test_a_block_without_an_end_takes_no_prose_with_it():
    text = uuencoded(b"a" * 90).replace("`\nend\n", "CALL NOW\n")
    files = (File("my file.exe", b"a" * 90),)
    assert uuencode.read(text) == Contents("CALL NOW\n", files=files, complete=False)


@pytest.mark.parametrize(
    "text",
    [
        "nothing here",
        "We\nbegin 100 days\nfrom now.\nend\n",
        "begin 100 days\nHELLO\nend\n",
        "begin 100 days\n\nend\n",
        "begin-base64 644 a\nhello\nthere",
        "> " + uuencoded(b"quoted").replace("\n", "\n> "),
    ],
)
def test_prose_is_left_alone(text):
    assert uuencode.read(text) == Contents(text)


def test_blocks_beyond_the_bound_stay_in_the_text():
    contents = uuencode.read(uuencoded(b"a") * 2000 + "prize")
    assert contents.text.endswith("end\nprize")
    assert len(contents.files) > 500
    assert not contents.complete


# Zip


def archive(*file_names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as writer:
        for name in file_names:
            writer.writestr(name, b"data")
    return buffer.getvalue()


def test_names_without_folders_or_contents():
    assert zip.read(archive("a/", "a/发票.exe")) == Contents(files=(File("a/发票.exe"),))
    assert zip.read(archive()) == Contents()


def test_zip64(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)
    assert zip.read(archive("a.exe")) == Contents(files=(File("a.exe"),))


@pytest.mark.parametrize(
    ("name", "codec"), [("发票.exe", "gbk"), ("发票.exe", "utf-8"), ("Müller Größe.exe", "cp437")]
)
def test_unflagged_names(name, codec):
    assert names(zip.read(w.zip_directory(w.zip_entry(name.encode(codec))))) == [name]


def test_a_long_name_keeps_its_extension():
    assert names(zip.read(archive("a" * 9000 + ".exe")))[0].endswith("a.exe")


@pytest.mark.parametrize("zip64", [False, True])
def test_a_thousand_names_from_the_end_of_a_large_archive(monkeypatch, zip64):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0 if zip64 else 2**16 - 1)
    listed = [f"project/photos/IMG_{number:04}.jpg" for number in range(1000)]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as writer:
        for name in listed:
            entry = zipfile.ZipInfo(name)
            entry.extra = struct.pack("<HH32x", 10, 32)  # The times that Windows adds.
            writer.writestr(entry, bytes(1000))
    assert zip.read(buffer.getvalue()[-190_000:]) == Contents(files=tuple(map(File, listed)))
    cut = zip.read(buffer.getvalue()[-20_000:])
    assert (names(cut)[-1], cut.complete) == (listed[-1], False)


def test_padded_and_damaged_archives():
    assert zip.read(b"stub" + archive("a.exe") + b"\r\n") == Contents(files=(File("a.exe"),))
    assert zip.read(b"no archive") == Contents(complete=False)
    assert zip.read(w.zip_directory(b"no entry")) == Contents(complete=False)


@pytest.mark.parametrize("excess", [0, 1])
def test_the_bound_on_entries(excess):
    most = zip.MAX_LISTED
    contents = zip.read(w.zip_directory(w.zip_entry(b"a") * (most + excess)))
    assert (len(contents.files), contents.complete) == (most, not excess)


# Any damage

RICH = rb"{\rtf1\ansicpg936\fromhtml1{\fonttbl{\f1\fcharset134 S;}}{\*\htmltag <p>}\u20013?\bin1 a}"
INTACT = [
    ("calendar", INVITATION.encode()),
    ("smime", w.signed(b"\x24\x80\4\2ab\4\x81\1c\0\0")),
    ("tnef", w.tnef(GBK, w.embedded("Fw", WINMAIL))),
    ("tnef", w.tnef(w.properties(w.mapi(w.RTF, w.rtf_value(RICH))))),
    ("tnef", w.tnef(w.properties(w.mapi(w.RTF, compressed_rtf.compress(RICH))))),
    ("zip", archive("发票.exe", "b")),
    ("", (uuencoded(b"a" * 50) + "begin-base64 644 a\nYQ==\n====\n").encode()),
]


@pytest.mark.parametrize(("kind", "data"), INTACT, ids=range(len(INTACT)))
@given(edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.binary(max_size=4))))
def test_damage_never_raises(kind, data, edits):
    for position, removed, inserted in edits:
        position %= len(data) + 1
        data = data[:position] + inserted + data[position + removed :]
    contents = READERS[kind](data)
    for text in contents.text, contents.html, contents.title, *names(contents):
        assert text.encode().decode() == text
