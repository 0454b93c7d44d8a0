"""Name the kinds of file that a site can hold or refuse, and find them in a message."""

from collections.abc import Iterable

from filterlib.hazards import FileFacts, Hazard

DANGEROUS = (
    Hazard.PROGRAM,
    Hazard.SCRIPT,
    Hazard.SHORTCUT,
    Hazard.DISK_IMAGE,
    Hazard.DISGUISED_NAME,
)
FILE_KINDS = {"dangerous": DANGEROUS} | {
    hazard.name.lower(): (hazard,) for hazard in Hazard if hazard is not Hazard.UNLISTED
}


def hazards_of(files: Iterable[FileFacts]) -> set[Hazard]:
    return {hazard for file in files for hazard in file.hazards}


def first_type(files: list[FileFacts], types: frozenset[str]) -> str:
    """The first of these extensions and kinds that some file has, or ""."""
    if not types:
        return ""
    hazards = hazards_of(files)
    found = {one for file in files for one in file.types} - FILE_KINDS.keys()
    found |= {kind for kind, members in FILE_KINDS.items() if hazards.intersection(members)}
    return min(found & types, default="")
