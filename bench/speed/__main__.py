"""`make bench`: print each figure beside its target. A whole run also rewrites the speed page."""

import argparse
import compileall
import os
import sys

import uvloop

from bench import mail
from bench.speed import (
    capacity,
    classes,
    clients,
    commands,
    extras,
    figures,
    page,
    senders,
    servers,
)
from postsift.cli import display

PARTS = "servers dns extras check start workers memory large idle training".split()


async def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.speed", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use a sample of the mail")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    quick, console = args.quick, display.console()
    os.environ.pop("PYTHONUNBUFFERED", None)  # It would make `check` write each line apart.
    for package in "filterlib", "daemon":  # as pip does when it installs them
        compileall.compile_dir(mail.ROOT / package, quiet=1)
    training, picked = mail.load(mail.TRAIN), classes.pick(quick)
    taught = training + mail.load(mail.MODEL_WRITTEN)  # as the shipped model was
    mix, found = picked[classes.MIX], list[figures.Figure]()
    parts = {
        "check": commands.check(taught, 1 if quick else 3),
        "start": commands.start_up(),
        "training": commands.training(training[::10] if quick else training),
    }
    loads = {
        "dns": senders.measure(mix, taught),
        "extras": extras.measure(mix, training),
        "workers": capacity.workers(mix),
        "memory": capacity.memory(mix, 20_000 if quick else 200_000),
        "large": capacity.large_mail(mix, 3 if quick else 10),
        "idle": capacity.idle_connections(mix),
    }
    async with clients.next_hop():
        for part in args.only:
            print(f"Measuring: {part}", file=sys.stderr)
            if part == "servers":
                standings = await servers.measure(picked, taught)
                console.print(display.table("Servers", servers.HEADINGS, standings.rows))
                found += standings.figures()
            else:
                new = [*parts[part]] if part in parts else [f async for f in loads[part]]
                print(*(f"  {f.measure}: {f.cells[1]}" for f in new), sep="\n", file=sys.stderr)
                found += new
    console.print(display.table("Targets", figures.HEADINGS, [figure.cells for figure in found]))
    if not quick and args.only == PARTS:
        page.write(found, standings)


uvloop.run(main())
