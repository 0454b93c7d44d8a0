"""Dangerous files are reported wherever they lie, and the files of good mail are not."""

import base64
import binascii
import random
import shutil
import struct
import subprocess
import zipfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import wrappers as w
from bench.costly.files import CASES, EMPTY_BLOCKS, OLE_SIGNATURE, zipped
from compose import entity, multipart, plain
from filterlib import read
from filterlib.hazards import FileFacts, Hazard, inventory
from filterlib.hazards.content import Allowance, PartContent
from filterlib.reading import mime

PROGRAM, SCRIPT, SHORTCUT, DISK_IMAGE, DISGUISED, MACROS, ENCRYPTED, UNLISTED = Hazard


def portable_executable(flags=0x102, header_at=128):
    dos_header = (b"MZ".ljust(60, b"\0") + struct.pack("<I", header_at)).ljust(header_at, b"\0")
    return dos_header + struct.pack("<4sH16xH", b"PE\0\0", 0x14C, flags) + bytes(600)


EXE = portable_executable()
LINK = struct.pack("<II2H8B", 76, 0x21401, 0, 0, 0xC0, 0, 0, 0, 0, 0, 0, 0x46) + bytes(56)
JPEG = b"\xff\xd8\xff\xe0\0\x10JFIF\0"
NOISE = random.Random(0).randbytes(300_000)
DOCX = [("[Content_Types].xml", b"<Types/>"), ("word/document.xml", b"<w/>")]


def part(name, data=b"dummy", media_type="application/octet-stream", body=None):
    return entity(
        body or base64.encodebytes(data),
        f"Content-Type: {media_type}",
        f'Content-Disposition: attachment; filename="{name}"',
        "Content-Transfer-Encoding: base64",
    )


def files(*parts):
    return read(multipart("mixed", [plain("Hello"), *parts], boundary="outer")).files


def hazards(*parts):
    return {hazard for file in files(*parts) for hazard in file.hazards}


def in_zip(*members):
    return hazards(part("a.zip", zipped(members)))


@pytest.fixture
def made_by(tmp_path):
    """Run a real program beside a few files, and return the file `out.*` that it writes."""
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    (tmp_path / "a.exe").write_bytes(EXE)

    def run(command):
        if not shutil.which(program := command.split()[0]):
            pytest.skip(f"{program} is not installed")
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
        return next(tmp_path.glob("out.*")).read_bytes()

    return run


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("fraud/attachment-exe", {PROGRAM}),
        ("fraud/attachment-iso", {DISK_IMAGE}),
        ("fraud/attachment-pdfexe", {PROGRAM, DISGUISED}),
        ("fraud/attachment-xlsm", {MACROS}),
        ("fraud/attachment-zip", {PROGRAM, DISGUISED}),
        ("wrapped/spam-tnef-hides-exe-name", {PROGRAM, DISGUISED}),
        ("wrapped/spam-uuencode-hides-exe-name", {PROGRAM, DISGUISED}),
    ],
)
def test_the_reference_cases(reference, case, expected):
    found = read(reference(f"cases/{case}.eml").read_bytes()).files
    assert {hazard for file in found for hazard in file.hazards} == expected


def test_facts():
    assert files() == []
    assert files(part("Scan.PDF", EXE)) == [FileFacts("Scan.PDF", {"pdf", "exe"}, {PROGRAM})]
    assert len(files(part("a" * 5000 + ".exe"))[0].name) == 200


def test_files_take_no_part_in_equality():
    harmless, program = read(part("a.dat")), read(part("a.dat", EXE))
    assert harmless.files != program.files
    assert harmless == program


# Names


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("SETUP.EXE", {PROGRAM}),
        ("setup.exe. . ", {PROGRAM}),
        ("setup.exe\u200f", {PROGRAM}),
        ("=?utf-8?q?setup.exe=00.txt?=", {PROGRAM}),
        ("=?utf-8?b?5Y+R56WoLmU=?= =?utf-8?q?xe?=", {PROGRAM}),
        ("order.vbs", {SCRIPT}),
        ("order.lnk", {SHORTCUT}),
        ("order.img", {DISK_IMAGE}),
        ("order.docm", {MACROS}),
        ("order.pdf.js", {SCRIPT, DISGUISED}),
        ("order.pdf" + " " * 150 + ".scr", {PROGRAM, DISGUISED}),
        ("order\u202efdp.exe", {PROGRAM, DISGUISED}),
        ("order\u202efdp.html", {DISGUISED}),
    ],
)
def test_dangerous_names(name, expected):
    assert hazards(part(name)) == expected


@pytest.mark.parametrize(
    "name",
    [
        "example.com",
        "report.pdf.example.com",
        "google.com!example.org!1!2.xml.gz",
        "report.v2.final.pdf",
        "invoice.pdf.p7m",
        "report.pdf.html",
        "0001-fix-setup.exe.patch",
        "build.sh",
        "test.py",
        "exe",
        "\u202bتقرير\u202c\u200f.pdf",
        "\u202eשלום\u202c.docx",
        "\u202eשלום.pdf",
    ],
)
def test_harmless_names(name):
    assert hazards(part(name)) == set()


@pytest.mark.parametrize(
    "fields",
    [
        ["Content-Disposition: attachment; filename*0*=utf-8''%E5%8F%91.e; filename*1=xe"],
        ["Content-Type: a/b; name=a.exe", "Content-Disposition: attachment; filename=a.pdf"],
        ["Content-Type: a/b; name=a.pdf", "Content-Disposition: attachment; filename=a.exe"],
        ["Content-Type: text/plain; NAME = a.exe"],
        ["Content-Type: text/html", "Content-Disposition: inline; filename*=''a.exe"],
        ["Content-Type: message/rfc822; name=a.exe"],
    ],
)
def test_every_way_to_name_a_part(fields):
    assert hazards(entity("dummy", *fields)) == {PROGRAM}


def test_a_forwarded_message_may_be_named_for_its_subject():
    forwarded = entity(plain("Hi", "From: a@b"), 'Content-Type: message/rfc822; name="On Node.js"')
    assert files(forwarded) == [FileFacts("On Node.js.eml", {"eml"}, set())]


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("counter.vhd", b"library ieee;\nentity counter is\n", set()),
        ("layers.scr", b"GRID mm;\nLAYER 1;\n", set()),
        ("logo.img", JPEG, set()),
        ("news.url", b"[InternetShortcut]\r\nURL=https://example.org/?url=a\r\n", set()),
        ("news.url", b"[InternetShortcut]\r\nURL=file://example.org/a.exe\r\n", {SHORTCUT}),
        ("news.url", b"[InternetShortcut]\nURL=http://a/\nIconFile=\\\\a\\b", {SHORTCUT}),
        ("photo.jpg.com", EXE, {PROGRAM, DISGUISED}),
    ],
    ids=range(7),
)
def test_extensions_with_two_meanings(name, data, expected):
    assert hazards(part(name, data)) == expected


# First bytes


@pytest.mark.parametrize(
    ("data", "type_", "expected"),
    [
        (EXE, "exe", {PROGRAM}),
        (portable_executable(header_at=9000), "exe", {PROGRAM}),
        (portable_executable(0x2102), "dll", {PROGRAM}),
        (struct.pack("<4I", 0xFEEDFACF, 0x100000C, 0, 2), "macho", {PROGRAM}),
        (struct.pack(">2I", 0xCAFEBABE, 2), "macho", {PROGRAM}),
        (LINK, "lnk", {SHORTCUT}),
        (struct.pack(">2I", 0xCAFEBABE, 52), "dat", set()),
        (b"MZ Motorrad was founded in 1906.\n" * 40, "dat", set()),
        (b"MZ" + bytes(900), "dat", set()),
        (bytes(40_000), "dat", set()),
    ],
    ids=range(10),
)
def test_renamed_files(data, type_, expected):
    assert files(part("a.dat", data)) == [FileFacts("a.dat", {"dat", type_}, expected)]
    assert in_zip(("a.dat", data)) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("gcc main.c -o out.bin", {PROGRAM}),
        ("gcc -c main.c -o out.o", set()),
        ("genisoimage -o out.iso main.c", {DISK_IMAGE}),
        ("qemu-img create -f vpc out.vhd 1M", {DISK_IMAGE}),
        ("zip out.zip main.c", set()),
        ("zip -fz out.zip a.exe", {PROGRAM}),
        ("zip -P secret out.zip main.c", {ENCRYPTED}),
        ("zip -P secret out.zip a.exe", {ENCRYPTED, PROGRAM}),
        ("7z a -psecret -mem=AES256 out.zip main.c", {ENCRYPTED}),
        ("7z a -mm=BZip2 out.zip a.exe", {PROGRAM, UNLISTED}),
        ("7z a out.7z main.c", set()),
        ("7z a -psecret out.7z main.c", {ENCRYPTED}),
        ("7z a -psecret -mhe out.7z main.c a.exe", {ENCRYPTED}),
    ],
)
def test_what_real_programs_write(made_by, command, expected):
    assert hazards(part("renamed.pdf", made_by(command))) == expected


def test_a_fixed_vhd_is_known_by_its_end():
    disk = bytes(510) + b"\x55\xaa" + bytes(50_000) + b"conectix".ljust(512, b"\0")
    assert hazards(part("a.dat", disk)) == {DISK_IMAGE}


@given(st.integers(0, 3000), st.integers(1, 30), st.sampled_from([b"\n", b"\r\n"]), st.data())
def test_any_range_of_base64(size, groups, line_end, data):
    encoded, width = base64.b64encode(NOISE[:size]), 4 * groups + data.draw(st.integers(0, 3))
    body = b"".join(encoded[at : at + width] + line_end for at in range(0, len(encoded), width))
    content = PartContent(mime.parse(part("a", b"", body=body)), Allowance(0))
    offset, length = data.draw(st.integers(0, size + 5)), data.draw(st.integers(0, 200))
    assert content.read(offset, length) == NOISE[:size][offset : offset + length]
    assert content.size() == size


@pytest.mark.parametrize(
    "mangle",
    [
        lambda body: b"\n" * 3000 + body,
        lambda body: body.replace(b"\n", b""),
        lambda body: body.replace(b"\n", b"", 40),
        lambda body: body[:5000].replace(b"\n", b"") + b" " + body[5000:],
    ],
)
def test_uneven_base64_hides_nothing(mangle):
    body = mangle(base64.encodebytes(zipped([("a", NOISE[:9000]), ("b", EXE)])))
    assert hazards(part("a.dat", body=body)) == {PROGRAM}


@pytest.mark.parametrize("strays", [1, 2, 3, 4])
def test_stray_characters_in_even_lines_hide_nothing(strays):
    encoded = base64.b64encode(zipped([("a", NOISE[:9000]), ("b", EXE)]))
    encoded = encoded[:5000] + b"!" * strays + encoded[5000:]
    body = b"\n".join(encoded[at : at + 76] for at in range(0, len(encoded), 76))
    assert hazards(part("a.dat", body=body)) == {PROGRAM}


@pytest.mark.parametrize(
    "data", [b"%PDF-1.7" + NOISE, zipped([*DOCX, ("word/a.png", NOISE)])], ids=["pdf", "docx"]
)
def test_an_ordinary_attachment_is_not_decoded_whole(monkeypatch, data):
    decoded, decode = [], binascii.a2b_base64
    attachment = part("a.dat", data)
    monkeypatch.setattr(binascii, "a2b_base64", lambda run: decoded.append(run) or decode(run))
    assert hazards(attachment) == set()
    assert 0 < sum(map(len, decoded)) < 5000


# Containers

PAYLOAD = part("a.dat", EXE)
WINMAIL = w.tnef(w.attachment(title=b"a.dat", data=EXE))
HARMLESS = [part(f"{number}.jpg", JPEG) for number in range(150)]
WRAPPED = {
    "message": entity(PAYLOAD, "Content-Type: message/rfc822"),
    "eml": part("a.eml", PAYLOAD),
    "TNEF": part("winmail.dat", WINMAIL),
    "zip in TNEF": part("a", w.tnef(w.attachment(title=b"a", data=zipped([("a", EXE)])))),
    "S/MIME": part("smime.p7m", w.signed(b"\4\x82" + struct.pack(">H", len(PAYLOAD)) + PAYLOAD)),
    "uuencode": plain(b"begin-base64 644 a\n" + base64.encodebytes(EXE) + b"====\n"),
    "renamed zip": part("a.pdf", zipped([("a.txt", EXE)])),
    "stored": part("a.zip", zipped([("a.txt", EXE)], zipfile.ZIP_STORED)),
    "zip after a stub": part("a.zip", b"stub" + zipped([("a.txt", EXE)])),
    "zip in zip": part("a.zip", zipped([("b.dat", zipped([("c", NOISE), ("d", EXE)]))])),
    "eml in zip": part("a.zip", zipped([("a.eml", PAYLOAD)])),
    "TNEF in zip": part("a.zip", zipped([("a", WINMAIL)])),
    "posing as a document": part("a.dat", zipped([*DOCX, ("a.exe", EXE)])),
}


@pytest.mark.parametrize("before", [[], HARMLESS], ids=["alone", "after 150 files"])
@pytest.mark.parametrize("wrapper", WRAPPED)
def test_a_program_is_found_in_every_wrapper(wrapper, before):
    assert hazards(*before, WRAPPED[wrapper]) == {PROGRAM}


@pytest.mark.parametrize("place", [0, 4000, 8000])
def test_thousands_of_members_hide_no_program(place):
    members = [(f"{number}.txt", b"a") for number in range(8000)]
    members.insert(place, ("a.exe", b"dummy"))
    assert in_zip(*members) == {PROGRAM, UNLISTED}


def test_hundreds_of_members_are_all_read():
    assert in_zip(*[(f"{number}.txt", b"a") for number in range(300)], ("a", EXE)) == {PROGRAM}


@pytest.mark.parametrize("excess", [0, 1])
def test_the_bound_on_nesting(excess):
    data = EXE
    for _ in range(inventory.MAX_DEPTH + excess):
        data = zipped([("a", data)])
    assert hazards(part("a.zip", data)) == {UNLISTED if excess else PROGRAM}


@pytest.mark.parametrize(
    "names",
    [
        "google.com!example.org!1!2.xml",
        "example.com",
        "photo.jpg",
        "page.html page_files/jquery.min.js page_files/pdf.js",
        "app/main.py app/run.sh app/make.bat app/export.csv.js",
        "Main.java gradlew.bat gradle/wrapper.jar",
        "a.txt b.txt c.txt d.txt e.txt f.txt g.txt h.txt i.txt build.cmd",
    ],
)
def test_archives_of_good_mail(names):
    assert in_zip(*[(name, b"text") for name in names.split()]) == set()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("order.js", {SCRIPT}),
        ("order.pdf order.bat", {SCRIPT}),
        ("index.html order.pdf.js", {SCRIPT, DISGUISED}),
        ("main.c order.lnk", {SHORTCUT}),
        ("main.c bin/setup.exe", {PROGRAM}),
    ],
)
def test_archives_of_malware(names, expected):
    assert in_zip(*[(name, b"text") for name in names.split()]) == expected


def test_an_excused_script_still_has_its_type():
    archive = part("a.zip", zipped([("a.c", b"a"), ("b/A.BAT", b"a")]))
    assert files(archive)[-1] == FileFacts("b/A.BAT", {"bat"}, set())


def test_a_second_name_in_unicode_counts():
    entry = zipfile.ZipInfo("a.txt")
    entry.extra = struct.pack("<HHBI", 0x7075, 10, 1, zlib.crc32(b"a.txt")) + b"a.exe"
    assert in_zip((entry, b"text")) == {PROGRAM}


def test_two_archives_in_one_file_are_not_taken_for_the_last():
    assert hazards(part("a.zip", zipped([("a", EXE)]) + zipped([("b", b"text")]))) == {UNLISTED}


def test_without_its_directory_a_zip_still_shows_its_first_file():
    assert hazards(part("a.zip", zipped([("a", EXE)])[:-30])) == {PROGRAM, UNLISTED}
    large = EXE + random.Random(0).randbytes(2**21)
    assert in_zip(("b.zip", zipped([("a", large)]))) == {PROGRAM, UNLISTED}


def test_a_link_in_an_invitation_is_no_file():
    event = "BEGIN:VCALENDAR\nATTACH:https://example.org/setup.exe\nEND:VCALENDAR"
    assert hazards(entity(event, "Content-Type: text/calendar")) == set()


def rar4(name, archive_flags=0, file_flags=0):
    header = struct.pack(
        "<2xBHHII11xH4x", 0x74, 0x8000 | file_flags, 32 + len(name), 1, 1, len(name)
    )
    return b"Rar!\x1a\7\0" + struct.pack("<2xBHH6x", 0x73, archive_flags, 13) + header + name + b"a"


def rar5(*headers):
    blocks = [bytes(4) + bytes([len(header)]) + header for header in headers]
    return b"Rar!\x1a\7\1\0" + b"".join(blocks)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (rar4(b"a.txt"), set()),
        (rar4(b"a.exe"), {PROGRAM}),
        (rar4(b"a.txt", file_flags=4), {ENCRYPTED}),
        (rar4(b"a.txt", archive_flags=0x80), {ENCRYPTED}),
        (rar5(b"\1\0\0", b"\2\0\4\0\0CRC!\0\0\5a.exe", b"\5\0\0"), {PROGRAM}),
        (rar5(b"\1\0\0", b"\2\1\2\0\0\0\0\0\5a.txt\1\1"), {ENCRYPTED}),
        (rar5(b"\4\0\0\0"), {ENCRYPTED}),
        (rar5(b"\2"), {UNLISTED}),
    ],
    ids=range(8),
)
def test_rar_headers(data, expected):
    assert hazards(part("a.rar", data)) == expected


# Documents


def compound_file(*names):
    """[MS-CFB] version 3, with the FAT in sector 0 and four directory entries to a sector."""
    entries = b"".join(
        struct.pack("<64sHB61x", name.encode("utf-16-le"), 2 * len(name) + 2, 2)
        for name in ("Root Entry", *names)
    )
    sectors = -(-len(entries) // 512)
    fat = struct.pack(f"<{sectors + 1}i", -3, *range(2, sectors + 1), -2).ljust(512, b"\xff")
    header = struct.pack("<8s16x5H10xII16xiII", OLE_SIGNATURE, 62, 3, 0xFFFE, 9, 6, 1, 1, -2, 0, 0)
    return header.ljust(512, b"\xff") + fat + entries.ljust(512 * sectors, b"\0")


OLD_WITH_MACROS = compound_file("WordDocument", "1Table", "Macros", "VBA", "dir", "_VBA_PROJECT")


@pytest.mark.parametrize(
    ("name", "data", "types", "expected"),
    [
        ("a.docx", zipped(DOCX), {"docx"}, set()),
        ("a.docx", zipped([*DOCX, ("word/vbaProject.bin", b"a")]), {"docx", "docm"}, {MACROS}),
        ("a.xlsx", zipped([("xl/macrosheets/sheet1.xml", b"a")]), {"xlsx", "xlsm"}, {MACROS}),
        ("a.epub", zipped([("mimetype", b"a"), ("a.xhtml", b"a")]), {"epub"}, set()),
        ("a.xls", compound_file("Workbook") + "_VBA_PROJECT".encode("utf-16-le"), {"xls"}, set()),
        ("a.dot", OLD_WITH_MACROS, {"dot", "doc"}, {MACROS}),
    ],
    ids=range(6),
)
def test_documents(name, data, types, expected):
    assert files(part(name, data)) == [FileFacts(name, types, expected)]
    assert files(part("a.zip", zipped([(name, data)])))[1:] == [FileFacts(name, types, expected)]


def test_large_documents_in_an_archive_are_no_hazard():
    slides = zipped([*DOCX, ("word/a.png", NOISE)])
    assert in_zip(*[(f"{number}.docx", slides) for number in range(12)]) == set()


# Bounds and damage


@pytest.mark.parametrize("case", ["named-parts", "zip-bomb", "zip-nesting", "ole-loop"])
def test_costly_files_end_as_unlisted(case):
    assert any(UNLISTED in file.hazards for file in read(CASES[f"files-{case}"](2**18)).files)


def test_the_benchmarks_empty_blocks_are_valid():
    assert zlib.decompress(EMPTY_BLOCKS * 2 + zlib.compress(b"a", wbits=-15), -15) == b"a"


def test_a_limit_met_only_inside_an_archive_is_no_error():
    assert in_zip(("a.eml", multipart("mixed", [plain("a")] * 400))) == {UNLISTED}


INTACT = [
    zipped([("发票.txt", EXE), ("b.zip", zipped(DOCX)), ("c.eml", PAYLOAD)]),
    zipped([("b.doc", OLD_WITH_MACROS)], zipfile.ZIP_STORED),
    OLD_WITH_MACROS,
    rar4(b"a.exe"),
    rar5(b"\1\0\0", b"\2\1\2\0\0\0\0\0\5a.txt\1\1"),
    b"7z\xbc\xaf\x27\x1c" + bytes(40),
    EXE,
]


@pytest.mark.parametrize("data", INTACT, ids=range(len(INTACT)))
@given(edits=st.lists(st.tuples(st.integers(0, 2999), st.integers(0, 4), st.binary(max_size=4))))
def test_damage_never_raises(data, edits):
    for position, removed, inserted in edits:
        position %= len(data) + 1
        data = data[:position] + inserted + data[position + removed :]
    assert files(part("a.zip", data))[0].name == "a.zip"
