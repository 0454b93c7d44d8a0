"""Check the model, the certificates and the folders that the daemon writes to."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filterlib
from filterlib import compiled
from postsift.config import Config
from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.errors import UsageError
from postsift.process import tmpdir
from postsift.protocols.smtp.tls import load_tls


def check(config: Config) -> Iterator[Diagnosis]:
    try:
        yield Diagnosis(Level.OK, f"model {filterlib.load(config.model).id} loads")
    except filterlib.InputError as error:
        yield Diagnosis(Level.FAIL, str(error), "Drop the model setting to use the shipped model.")
    if not compiled.is_compiled():
        yield Diagnosis(Level.WARN, compiled.PROBLEM, compiled.REMEDY)
    for listener in config.listeners:
        try:
            load_tls(listener)
        except UsageError as error:
            remedy = "Use PEM files that postsift's user can read, and a key without a password."
            yield Diagnosis(Level.FAIL, str(error), remedy)
    if isinstance(config.state, Path):
        yield _state(config.state)
    spool = tmpdir.folder()
    if fault := tmpdir.fault():
        yield Diagnosis(
            Level.FAIL,
            f"{fault}, so large mail and reloads would be deferred",
            "Set TMPDIR to a folder that postsift's user can write to.",
        )
    elif (free := shutil.disk_usage(spool).free) < config.limits.message_bytes:
        yield Diagnosis(
            Level.WARN,
            f"{spool} has {free} bytes free, so the largest messages would be deferred",
            "Free some space, or set TMPDIR to another folder.",
        )


def _state(folder: Path) -> Diagnosis:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))  # noqa: PTH110
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return Diagnosis(Level.OK, f"state folder {folder} can be written")
    return Diagnosis(
        Level.FAIL,
        f"state folder {folder} cannot be written, so nothing would be learned",
        f"Run doctor as postsift's USER, who must own it: install -d -m 700 -o USER {folder}",
    )
