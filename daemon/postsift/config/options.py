"""The settings that flags and POSTSIFT_* variables give."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from postsift.config import values
from postsift.config.table import read_value


class Option(NamedTuple):
    reader: values.Reader[Any]
    metavar: str  # empty for a switch
    help: str
    repeats: bool = False


def _path(value: object) -> Path:
    return Path(values.text(value))


def _listen(protocol: str) -> Option:
    return Option(values.address, "ADDR", f"listen for {protocol}; may be repeated", repeats=True)


COMMON = {
    "config": Option(_path, "FILE", "read settings from this TOML file"),
    "model": Option(_path, "FILE", "use this model instead of the shipped one"),
    "state": Option(
        values.state(_path),
        "DIR",
        "keep corrections, history and held mail in this folder, or share them with other "
        "daemons in the database at a postgresql://... URL",
    ),
    "resolver": Option(
        values.resolver,
        "ADDR",
        'verify senders through the DNS server at ADDR, or "system" (default: no look-ups)',
        repeats=True,
    ),
}
SERVING = {
    "workers": Option(values.workers, "N", "run N worker processes (default: one per usable CPU)"),
    "log_format": Option(values.log_format, "FORMAT", "log as text (the default) or json"),
    "smtp": _listen("SMTP"),
    "lmtp": _listen("LMTP"),
    "milter": _listen("the milter protocol"),
    "spamd": _listen("the spamd protocol"),
    "metrics": _listen("HTTP: /metrics, /healthz and /readyz"),
    "web": _listen("HTTP: the console and its API"),
    "release_to": Option(
        values.relay, "ADDR", "send released mail and digests to ADDR or lmtp:ADDR"
    ),
    "relay": Option(values.relay, "ADDR", "pass SMTP and LMTP mail on to ADDR or lmtp:ADDR"),
    "peers": Option(
        values.network,
        "NETWORK",
        "take mail from this network instead of loopback; may be repeated",
        True,
    ),
    "tell_peers": Option(
        values.network,
        "NETWORK",
        "take corrections (spamd's TELL) over TCP from this network; may be repeated",
        True,
    ),
    "tag_at": Option(values.tag_score, "SCORE", "tag mail as spam from this score (default: 5.0)"),
    "hold_at": Option(
        values.reject_score, "SCORE", "hold mail in the quarantine from this score (default: never)"
    ),
    "reject_at": Option(
        values.reject_score, "SCORE", "refuse mail from this score (default: never)"
    ),
    "before_queue": Option(
        values.switch, "", "declare that SMTP mail is not queued yet, so it may be refused"
    ),
    "trial": Option(
        values.switch, "", "only add an X-Postsift header; never remove headers or refuse mail"
    ),
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add(parser: argparse.ArgumentParser, options: dict[str, Option]) -> None:
    for name, option in options.items():
        if option.metavar:
            action = "append" if option.repeats else "store"
            parser.add_argument(
                _flag(name), action=action, metavar=option.metavar, help=option.help
            )
        else:
            parser.add_argument(_flag(name), action="store_const", const=True, help=option.help)


def given(args: argparse.Namespace) -> dict[str, Any]:
    """Read each option from its flag or else its variable."""
    found = {}
    for name, option in (COMMON | SERVING).items():
        reader = values.several(option.reader) if option.repeats else option.reader
        if (value := getattr(args, name, None)) is not None:
            found[name] = read_value(reader, value, _flag(name))
        else:
            found |= _variables({name: reader})
    return found


def overrides(readers: Mapping[str, values.Reader[Any]], options: dict[str, Any]) -> dict[str, Any]:
    """The values that flags or variables give for these keys. `options` comes from `given`."""
    flagged = {key: options[key] for key in readers if key in options}
    return _variables({k: reader for k, reader in readers.items() if k not in flagged}) | flagged


def _variables(readers: Mapping[str, values.Reader[Any]]) -> dict[str, Any]:
    found = {}
    for key, reader in readers.items():
        name = f"POSTSIFT_{key.upper()}"
        if value := os.environ.get(name, "").strip():
            found[key] = read_value(reader, values.Variable(value), name)
    return found
