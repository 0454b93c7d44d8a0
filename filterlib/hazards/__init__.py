"""Tell what kind of file each one in a message is, and which are dangerous to open.

`inventory` visits the files, `signatures` tells their types from their bytes, and `rules` decides.
Nothing here reaches the model, and nothing looks for viruses.
"""

from enum import StrEnum
from typing import NamedTuple


class Hazard(StrEnum):
    """Why a file may be dangerous. People are shown the values."""

    PROGRAM = "a program"
    SCRIPT = "a script"
    SHORTCUT = "a shortcut"
    DISK_IMAGE = "a disk image"
    DISGUISED_NAME = "a file whose name hides its type"
    MACROS = "a document with macros"
    ENCRYPTED_ARCHIVE = "an encrypted archive"
    UNLISTED = "files that could not be examined"


class FileFacts(NamedTuple):
    name: str  # Empty if the file has none. In an archive it includes the folders.
    types: frozenset[str]  # Its extension, and the usual one for its content. Both in lower case.
    hazards: frozenset[Hazard]
