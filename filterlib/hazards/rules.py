"""Decide a file's hazards from its names, its first bytes and the files beside it.

The extensions are drawn from those that Outlook and Gmail block. Left out are types that good mail
often carries (certificates, databases, saved pages, source code such as .py, .pl and .sh), and
those that more often mean something else (.com, .sys, .lib, .ins). A program under one of these
names is still known by its bytes.
"""

import re
from collections.abc import Sequence

from filterlib.hazards import FileFacts, Hazard
from filterlib.hazards.content import HEAD_BYTES
from filterlib.reading import plain

NAME_CHARS = 200
MANY_FILES = 10


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TYPES_BY_HAZARD = {
    Hazard.PROGRAM: "exe dll scr pif cpl ocx xll msi msp msu msix msixbundle appx appxbundle "
    "application gadget xbap diagcab jar jnlp apk elf macho",
    Hazard.SCRIPT: "bat cmd js jse vbs vbe wsf wsh wsc sct hta ps1 psc1 msc reg chm",
    Hazard.SHORTCUT: "lnk url website scf shb shs iqy appref-ms library-ms search-ms "
    "searchconnector-ms settingcontent-ms",
    Hazard.DISK_IMAGE: "iso img udf vhd vhdx dmg",
    Hazard.MACROS: "docm dotm xlsm xltm xlam xla pptm potm ppsm ppam sldm",
}
HAZARD_BY_TYPE = {
    type_: hazard for hazard, types in _TYPES_BY_HAZARD.items() for type_ in types.split()
}
DOCUMENTS = _words(
    "doc docx docm dot dotx xls xlsx xlsm xlsb ppt pptx pptm pps ppsx odt ods odp wps et msg epub"
)
_PICTURES = _words("jpg jpeg png gif bmp tif tiff")
# What a dangerous file pretends to be.
_DECOYS = DOCUMENTS | _PICTURES | _words("pdf rtf txt csv htm html mp3 mp4 wav avi mov zip rar")
# Source code and saved web pages come with these.
_USUAL_IN_PROJECTS = _words("js bat cmd ps1 vbs sct reg chm jar dll elf macho img")
_SIGNS_OF_PROJECT = _words(
    "c h cc cpp hpp cs java kt go rs py rb pl php sh ts jsx tsx vue sql json md gradle sln "
    "html htm css"
)

# Direction marks and other characters of no width, which clients drop from a name.
_INVISIBLE = re.compile("[\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]+")
_EXTENSION = re.compile(r"[\w-]{1,20}")
_WEB_LINK = re.compile(rb"^URL=https?://", re.IGNORECASE | re.MULTILINE)
_OTHER_LINK = re.compile(rb"\sURL[ \t]*+=(?!https?://)|\\\\|file:|=//", re.IGNORECASE)
_APPLE_DOUBLE = b"\0\5\x16\7"  # What macOS keeps beside a file, under nearly the same name.


def _split(name: str) -> tuple[str, str]:
    """Return the stem and the extension that the file has once Windows has saved it."""
    if not name.isascii():
        name = _INVISIBLE.sub("", name).strip()
    stem, dot, last = name.partition("\0")[0].rstrip(". \t").rpartition(".")
    return (stem, last.lower()) if dot and _EXTENSION.fullmatch(last) else (name, "")


def extension(name: str) -> str:
    return _split(name)[1]


def is_project(extensions: Sequence[str]) -> bool:
    """Whether an archive of such files looks like source code or a saved page.

    Malware comes alone, or with a decoy or two."""
    return len(extensions) >= MANY_FILES or not _SIGNS_OF_PROJECT.isdisjoint(extensions)


def _is_namesake(type_: str, head: bytes, true_type: str) -> bool:
    """Whether the file is of a harmless kind that shares its extension with a dangerous one."""
    if type_ in ("url", "website"):
        if len(head) < HEAD_BYTES and _WEB_LINK.search(head):  # A bookmark, and we have all of it.
            return not _OTHER_LINK.search(head)
        return not head or head.startswith(_APPLE_DOUBLE)
    if type_ in ("vhd", "scr", "img"):  # Also VHDL source, a CAD script and a picture.
        is_text = b"\n" in head and b"\0" not in head and not head.startswith(b"MZ")
        is_other = is_text or true_type in _PICTURES or head.startswith(_APPLE_DOUBLE)
        return is_other if head else type_ == "vhd"
    return False


def _hazards_of_name(name: str, head: bytes, true_type: str, in_project: bool) -> set[Hazard]:
    stem, type_ = _split(name)
    found = set()
    if plain.RIGHT_TO_LEFT in name:
        drawn = extension(plain.as_drawn(name))
        if drawn != type_ and (drawn in _DECOYS or type_ in HAZARD_BY_TYPE):
            found.add(Hazard.DISGUISED_NAME)
    hazard = HAZARD_BY_TYPE.get("exe" if (type_, true_type) == ("com", "exe") else type_)
    if not hazard or _is_namesake(type_, head, true_type):
        return found
    has_decoy = hazard is not Hazard.MACROS and extension(stem.rstrip("_")) in _DECOYS
    # Within a project's folders, a name such as src/export.csv.js deceives nobody.
    if in_project and type_ in _USUAL_IN_PROJECTS and (not has_decoy or "/" in stem):
        return found
    return found | ({hazard, Hazard.DISGUISED_NAME} if has_decoy else {hazard})


def judge(
    names: Sequence[str], head: bytes, true_type: str, in_project: bool, found: set[Hazard]
) -> FileFacts:
    """Clients differ in which of a file's names they use, so each one counts.

    `head` and `true_type` are empty if unknown. `found` is what was learned by opening the file."""
    types = {*map(extension, names), true_type} - {""}
    hazards = set(found)
    for name in names:
        hazards |= _hazards_of_name(name, head, true_type, in_project)
    if true_type in HAZARD_BY_TYPE and not (in_project and true_type in _USUAL_IN_PROJECTS):
        hazards.add(HAZARD_BY_TYPE[true_type])
    return FileFacts(names[0][-NAME_CHARS:] if names else "", frozenset(types), frozenset(hazards))
