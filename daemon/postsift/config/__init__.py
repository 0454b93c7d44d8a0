"""Load the settings: flags override POSTSIFT_* variables, which override the file."""

import argparse
import math
import os
from typing import Any

from postsift.config import options, values
from postsift.config.listeners import read_listeners
from postsift.config.policy import read_policy
from postsift.config.schema import Config, Limits, ListenerKind
from postsift.config.table import Table

__all__ = ["Config", "add_arguments", "load"]

CONSOLE_FLAGGED_DAYS = 7.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--config`, `--model`, `--state` and `--resolver`."""
    options.add(parser, options.COMMON)


def load(args: argparse.Namespace) -> Config:
    """Raise UsageError, naming the key, flag or variable, if anything is unknown or malformed."""
    given = options.given(args)
    root = Table.load(given.get("config"))
    keys: dict[str, values.Reader[Any]] = {
        "model": root.path,
        "state": values.state(root.path),
        "resolver": values.several(values.resolver),
        "history_days": values.days,
        "reply_days": values.days,
        "correspondent_days": values.days,
        "subject_days": values.days,
        "flagged_days": values.days,
        "accepted_days": values.days,
        "quarantine_days": values.some_days,
        "release_to": values.relay,
        "web_url": values.url,
        "digest_hours": values.hours,
        "digest_from": values.mailbox,
        "language": values.language,
        "hostname": values.domain,
        "workers": values.workers,
        "log_format": values.log_format,
    }
    top = root.read(keys, ["policy", "limits", *ListenerKind]) | options.overrides(keys, given)
    limits = {key: _limit(key) for key in Limits._fields}
    listeners = read_listeners(root, given)
    # Without a console, nothing would show Subjects or copies of mail, so none are kept.
    if top.get("web_url") or any(listener.kind is ListenerKind.WEB for listener in listeners):
        top.setdefault("subject_days", top.get("history_days", Config.history_days))
        top.setdefault("flagged_days", min(CONSOLE_FLAGGED_DAYS, top.get("history_days", math.inf)))
    return Config(
        policy=read_policy(root.table("policy"), given, bool(top.get("resolver"))),
        limits=Limits(**root.table("limits").read(limits) | options.overrides(limits, given)),
        listeners=listeners,
        **{"model": None, "hostname": os.uname().nodename, **top},
    )


def _limit(key: str) -> values.Reader[float]:
    """Choose the reader for a limit by the unit at the end of its name."""
    if key.endswith("_bytes"):
        return values.size
    return values.seconds if key.endswith("_seconds") else values.count
