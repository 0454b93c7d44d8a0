"""`postsift demo`: send sample mail through the real proxy and show what arrives."""

import argparse
import asyncio
import io
import os
import signal
import sys
import webbrowser
from email import message_from_bytes, policy
from email.message import Message
from typing import cast

import uvloop
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

import filterlib
from postsift import config
from postsift.address import EVERYWHERE
from postsift.config import values
from postsift.config.schema import Listener, ListenerKind
from postsift.config.table import read_value
from postsift.demo import HOST, Arrival, deliver_samples
from postsift.errors import UsageError
from postsift.telemetry.log import Log
from postsift.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--web",
        dest="demo_address",
        nargs="?",
        const=f"{HOST}:0",
        metavar="ADDR",
        help="open the console on a week of sample mail, at HOST:PORT or on a free local port",
    )
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    if args.demo_address is not None:
        address = read_value(values.address, args.demo_address, "--web")
        if address.path:
            raise UsageError("--web: a browser cannot open a Unix socket; give HOST:PORT")
        uvloop.run(_show_console(settings, Listener(ListenerKind.WEB, address, EVERYWHERE)))
        return 0
    outcomes = uvloop.run(deliver_samples(settings, filterlib.load(settings.model)))
    console = Console(highlight=False, markup=False)
    console.print(
        f"Sent {len(outcomes)} model-written messages over SMTP: sender -> postsift -> receiver."
    )
    table = Table("Written as", "Subject", "What arrived", box=box.SIMPLE_HEAD)
    for outcome in outcomes:
        subject = message_from_bytes(outcome.sample.content, policy=policy.default)["Subject"]
        table.add_row(outcome.sample.name.partition("-")[0], printable(subject), _result(outcome))
    console.print(table)
    if tagged := next((o.arrived for o in outcomes if o.arrived and o.arrived["X-Spam"]), None):
        console.print("The first tagged message arrived with these headers:\n")
        for name, value in tagged.items():
            ours = name.startswith("X-Spam")
            console.print(f"  {name}: {printable(value)}", style="bold" if ours else "dim")
        console.print()
    console.print(
        "Next: `postsift check MAILDIR` scores your own mail, and `postsift serve` filters it."
    )
    return 0


async def _show_console(settings: config.Config, listener: Listener) -> None:
    from postsift.demo import console, traffic  # Only this needs the web framework.

    def show_arrival(message: Message) -> None:
        print(printable(f"Arrived for {message['Delivered-To']}: {message['Subject']}"), flush=True)

    stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    print(f"Sending {traffic.MESSAGES} model-written messages through the proxy...", flush=True)
    log = Log(cast(io.TextIOBase, sys.stderr))
    async with console.running(settings, listener, log, show_arrival) as site:
        print("The scans are real, and their times are spread over the past week.\n")
        for name, link in site.login_links.items():
            print(f"Log in as {name} (works once):\n  {link}")
        print(f"The page of one user, {traffic.USERS[0]}:\n  {site.user_link}")
        print(f"\nBoth accounts have the password {site.password}")
        print("Mail that you release is listed here. Ctrl-C stops and erases the demo.", flush=True)
        # Without a desktop, `webbrowser` would start a text browser in this terminal.
        has_desktop = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}
        if has_desktop and sys.stdout.isatty():
            webbrowser.open(site.login_links["admin"])
        await stop.wait()


def _result(outcome: Arrival) -> Text:
    if outcome.arrived is None:
        return Text(f"nothing: {outcome.reply}", "red")
    status = outcome.arrived["X-Spam-Status"] or outcome.arrived["X-Postsift"]
    answer, _, rest = status.partition(", ")
    label, style = {"Yes": ("tagged", "red"), "No": ("clean", "green")}.get(answer, (answer, ""))
    return Text(f"{label:6} {rest.split()[0]}", style)
