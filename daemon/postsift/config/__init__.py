"""Load the settings: flags beat POSTSIFT_* variables, which beat the file."""

import argparse
import os

from postsift.config import options, values
from postsift.config.listeners import read_listeners
from postsift.config.policy import read_policy
from postsift.config.schema import Config, Kind, Limits
from postsift.config.table import Table

__all__ = ["Config", "add_arguments", "load"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--config`, `--model` and `--state`."""
    options.add(parser, options.COMMON)


def load(args: argparse.Namespace) -> Config:
    """Raise UsageError, naming the key, flag or variable, if anything is unknown or malformed."""
    given = options.given(args)
    root = Table.load(given.get("config"))
    readers = {"model": root.path, "state": root.path, "hostname": values.domain}
    top = root.read(readers, ["policy", "limits", *Kind])
    return Config(
        model=given.get("model", top.get("model")),
        hostname=top.get("hostname", os.uname().nodename),
        policy=read_policy(root.table("policy"), given),
        limits=Limits(**root.table("limits").read({k: _limit(k) for k in Limits._fields})),
        listeners=read_listeners(root, given),
        state=given.get("state", top.get("state")),
    )


def _limit(key: str) -> values.Reader[float]:
    """A limit's name ends in its unit."""
    if key.endswith("_bytes"):
        return values.size
    return values.seconds if key.endswith("_seconds") else values.count
