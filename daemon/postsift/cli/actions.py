"""Give a command its own subcommands, as in `postsift quarantine release`."""

import argparse
from collections.abc import Callable

from postsift import config


def action_adder(parser: argparse.ArgumentParser) -> Callable[..., argparse.ArgumentParser]:
    """Return a function that adds an action. The chosen one is left in `args.action`."""
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, action: Callable[..., object], summary: str) -> argparse.ArgumentParser:
        sub = actions.add_parser(name, help=summary, description=summary)
        sub.set_defaults(action=action)
        config.add_arguments(sub)
        return sub

    return add
